//! From a config's files to their tables, with the variables filled in.

use std::path::Path;

use super::{
    Config, ConfigError, Loading, assembly,
    error::{Fault, Source},
    extracts,
    files::Files,
    include::{self, Included},
    keys,
    table::Table,
    variables::{Notes, Variables},
};

/// Reads the main file and the included ones, and knows them well enough to place a fault.
pub struct Reader<'a> {
    main: Source<'a>,
    path: &'a Path,
    /// Of the main file, in errors.
    name: &'a Path,
    included: Vec<Included>,
    notes: Notes,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, path: &'a Path, name: &'a Path) -> Self {
        Reader { main: Source::main(text), path, name, included: Vec::new(), notes: Notes::default() }
    }

    pub fn config(mut self, loading: Loading<'_>) -> Result<Config, ConfigError> {
        let (config, mut warnings) = self.read(loading).map_err(|fault| self.locate(self.notes.explain(fault)))?;
        warnings.append(&mut self.notes.warnings);
        Ok(Config {
            warnings: warnings.into_iter().map(|warning| self.locate(warning)).collect(),
            variables_in_results: self.notes.in_results,
            included: self.included.into_iter().map(|file| file.path).collect(),
            ..config
        })
    }

    fn locate(&self, fault: Fault) -> ConfigError {
        match fault.file.checked_sub(1).map(|at| &self.included[at]) {
            Some(Included { path, text }) => fault.locate(path, Source::main(text)),
            None => fault.locate(self.name, self.main),
        }
    }

    fn read(&mut self, loading: Loading<'_>) -> Result<(Config, Vec<Fault>), Fault> {
        let (main, mut warnings) = (self.main.parse()?, Vec::new());
        let given = Some(loading.variables).filter(|_| !loading.is_foreign);
        let variables = Variables::read(&Table::new(self.main, 0, main.get_ref(), keys::ROOT)?, loading.needs, given)?;
        // It borrows from the variables from here on.
        let mut main = main;
        variables.fill(self.main, main.get_mut(), &[], &mut self.notes)?;
        let root = Table::new(self.main, 0, main.get_ref(), keys::ROOT)?;
        root.refuse(if loading.is_foreign { &["include"] } else { &[] }, "here, where no file is read")?;
        self.included = root.read("include", |it| include::read(it, self.path, &mut warnings))?.unwrap_or_default();
        let mut documents = vec![(self.main, self.path, main)];
        for (Included { path, text }, file) in self.included.iter().zip(1..) {
            let source = Source { file, ..Source::main(text) };
            let mut document = source.parse()?;
            include::refuse_others(&Table::new(source, 0, document.get_ref(), keys::ROOT)?)?;
            variables.fill(source, document.get_mut(), &[], &mut self.notes)?;
            documents.push((source, path, document));
        }
        let (mut roots, mut files) = (Vec::new(), Vec::new());
        for (source, path, document) in &documents {
            roots.push(Table::new(*source, 0, document.get_ref(), keys::ROOT)?);
            files.push(Files { folder: path.parent().unwrap_or(path), are_read: !loading.offline });
        }
        let mut config = assembly::read(&roots, &files, loading, &mut warnings)?;
        let plain: Vec<_> = documents.iter().map(|(.., document)| extracts::plain(document)).collect();
        let brokers = [("mqtt", Some(&config.mqtt)), ("uplink", config.uplink.as_ref())];
        config.brokers_text = extracts::brokers(&plain[0], files[0].folder, brokers);
        config.aggregates_text = config.web.as_ref().map(|_| extracts::aggregates(&plain)).unwrap_or_default();
        config.variables = variables.origins();
        Ok((config, warnings))
    }
}
