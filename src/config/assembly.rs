//! Puts the tables together, and refuses those that do not go together.

use super::{
    Config, Destination, Http, Loading, UPLINK, aggregate, broker, destinations, doubts, error::Fault, feedback,
    files::Files, home_assistant, http, idle, keys, monitoring, rollup, service, slips, table::Table, web,
};
use crate::plan::Aggregate;

/// The main file comes first.
pub fn read(
    roots: &[Table<'_>],
    all_files: &[Files<'_>],
    loading: Loading<'_>,
    warnings: &mut Vec<Fault>,
) -> Result<Config, Fault> {
    let (root, files) = (&roots[0], all_files[0]);
    let mqtt_table = root.table("mqtt", keys::BROKER)?;
    let mqtt = broker::read(&mqtt_table, loading.broker, files)?;
    let uplink_keys = [keys::BROKER, keys::BATCHING].concat();
    let uplink = root.read("uplink", |it| broker::read_uplink(&Table::of(it, &uplink_keys)?, &mqtt, files))?;
    let https = read_https(roots, all_files)?;
    let has_web = loading.web || root.get("web").is_some();
    let web = has_web.then(|| web::read_web(&root.table("web", keys::WEB)?, files)).transpose()?;
    let has_history = has_web || root.get("history").is_some();
    let history = has_history.then(|| web::read_history(&root.table("history", keys::HISTORY)?)).transpose()?;
    let destinations = destinations::all(&mqtt, uplink.as_ref(), &https, has_history);
    let service_table = root.table("service", keys::SERVICE)?;
    let storage = service::read_storage(&service_table, files.folder)?;
    let home_assistant = root.read("home_assistant", |table| Table::of(table, keys::HOME_ASSISTANT))?;
    let monitoring = monitoring::read(&service_table, home_assistant.as_ref())?;
    let tables = aggregate_tables(roots)?;
    let mut aggregates = aggregate::read_all(&tables, &service_table)?;
    rollup::check_overlap(&aggregates, &tables)?;
    aggregates.iter().zip(&tables).try_for_each(|(it, table)| destinations::check(it, table, &destinations, &https))?;
    let is_bundled = |it: &Destination| it.name == UPLINK && uplink.as_ref().is_some_and(|it| it.bundling.is_some());
    let come_back = &|aggregate: &Aggregate| {
        destinations.iter().any(|it| it.address == destinations[0].address && !is_bundled(it) && it.takes(aggregate))
    };
    feedback::check(&aggregates, &tables, come_back)?;
    aggregates.iter_mut().for_each(|it| it.output.may_return = come_back(it) && it.overlaps_its_results());
    if mqtt.max_rate.is_some() && uplink.is_some() && !aggregates.iter().any(|it| destinations[0].takes(it)) {
        return Err(mqtt_table.fault("max_rate", "results go to [uplink], so it cannot take effect", "move it there"));
    }
    if let Some(discovery) = &monitoring.discovery {
        let broker = home_assistant::broker(&destinations, &aggregates).filter(|it| !is_bundled(it));
        let problem = "no broker gets results one by one, as Home Assistant needs them";
        let broker =
            broker.ok_or_else(|| root.fault("home_assistant", problem, "add \"mqtt\" to an aggregate's to"))?;
        let mut announced = aggregates.iter_mut().zip(&tables).filter(|(aggregate, _)| broker.takes(aggregate));
        announced.try_for_each(|(aggregate, table)| home_assistant::announce(aggregate, table, discovery))?;
    }
    let plan = service::read_plan(&service_table, aggregates)?;
    warnings.extend(plan.aggregates.iter().zip(&tables).flat_map(|(aggregate, table)| {
        let doubts = doubts::warnings(aggregate, table, &plan, come_back);
        idle::warnings(aggregate, table).into_iter().chain(doubts).chain(slips::warnings(aggregate, table))
    }));
    Ok(Config {
        mqtt,
        uplink,
        https,
        history,
        destinations,
        storage,
        monitoring,
        web,
        plan,
        brokers_text: String::new(),
        aggregates_text: String::new(),
        included: Vec::new(),
        variables: Vec::new(),
        variables_in_results: Default::default(),
        warnings: Vec::new(),
    })
}

fn read_https(roots: &[Table<'_>], files: &[Files<'_>]) -> Result<Vec<Http>, Fault> {
    let mut all: Vec<Http> = Vec::new();
    for (root, files) in roots.iter().zip(files) {
        for table in root.tables("http", keys::HTTP)? {
            let http = http::read(&table, *files)?;
            if all.iter().any(|earlier| earlier.name == http.name) {
                return Err(table.fault("name", "another [[http]] has this name too", "give each its own name"));
            }
            all.push(http);
        }
    }
    Ok(all)
}

/// None at all means one with the defaults.
pub fn aggregate_tables<'a>(roots: &[Table<'a>]) -> Result<Vec<Table<'a>>, Fault> {
    let mut tables = Vec::new();
    roots.iter().try_for_each(|root| root.tables("aggregate", keys::AGGREGATE).map(|own| tables.extend(own)))?;
    Ok(if tables.is_empty() { vec![roots[0].empty()] } else { tables })
}
