//! The way between a type at work and its stored form. Where the two have one shape, a macro writes it; when the
//! type at work changes, that no longer compiles, and the conversion is written by hand.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    rc::Rc,
    sync::Arc,
};

use crate::model::json::Json;

pub trait Stored: Sized {
    type Form;

    fn store(&self) -> Self::Form;

    fn restore(form: Self::Form) -> io::Result<Self>;
}

/// An error that means that what was read is not what was written.
pub fn damage(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// Converts a struct field by field, or an enum variant by variant.
macro_rules! stored_as {
    ($live:ty => struct $form:ty { $($field:ident),* $(,)? }) => {
        impl $crate::snapshot::Stored for $live {
            type Form = $form;

            fn store(&self) -> Self::Form {
                Self::Form { $($field: $crate::snapshot::Stored::store(&self.$field)),* }
            }

            fn restore(form: Self::Form) -> std::io::Result<Self> {
                Ok(Self { $($field: $crate::snapshot::Stored::restore(form.$field)?),* })
            }
        }
    };
    ($live:ty => enum $form:ty { $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* $(,)? }) => {
        impl $crate::snapshot::Stored for $live {
            type Form = $form;

            fn store(&self) -> Self::Form {
                type Form = $form;
                match self {
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => Form::$variant
                        $(($($crate::snapshot::Stored::store($item)),*))?
                        $({ $($field: $crate::snapshot::Stored::store($field)),* })?),*
                }
            }

            fn restore(form: Self::Form) -> std::io::Result<Self> {
                type Form = $form;
                Ok(match form {
                    $(Form::$variant $(($($item),*))? $({ $($field),* })? => Self::$variant
                        $(($($crate::snapshot::Stored::restore($item)?),*))?
                        $({ $($field: $crate::snapshot::Stored::restore($field)?),* })?),*
                })
            }
        }
    };
}
pub(crate) use stored_as;

macro_rules! stored_as_itself {
    ($($plain:ty),*) => {$(
        impl Stored for $plain {
            type Form = Self;

            fn store(&self) -> Self {
                Clone::clone(self)
            }

            fn restore(form: Self) -> io::Result<Self> {
                Ok(form)
            }
        }
    )*};
}
stored_as_itself!(bool, u8, u32, u64, i64, f64, String, Json<'static>, BTreeSet<u64>, BTreeSet<String>);

/// Stored in 64 bits on every machine.
impl Stored for usize {
    type Form = u64;

    fn store(&self) -> u64 {
        *self as u64
    }

    fn restore(form: u64) -> io::Result<Self> {
        form.try_into().map_err(damage)
    }
}

impl Stored for Rc<str> {
    type Form = String;

    fn store(&self) -> String {
        self.to_string()
    }

    fn restore(form: String) -> io::Result<Self> {
        Ok(form.into())
    }
}

impl<T: Stored> Stored for Option<T> {
    type Form = Option<T::Form>;

    fn store(&self) -> Self::Form {
        self.as_ref().map(T::store)
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        form.map(T::restore).transpose()
    }
}

impl<T: Stored> Stored for Box<T> {
    type Form = Box<T::Form>;

    fn store(&self) -> Self::Form {
        Box::new(T::store(self))
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        T::restore(*form).map(Box::new)
    }
}

impl<T: Stored> Stored for Arc<T> {
    type Form = T::Form;

    fn store(&self) -> Self::Form {
        T::store(self)
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        T::restore(form).map(Arc::new)
    }
}

impl<T: Stored> Stored for Vec<T> {
    type Form = Vec<T::Form>;

    fn store(&self) -> Self::Form {
        self.iter().map(T::store).collect()
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        form.into_iter().map(T::restore).collect()
    }
}

impl<K: Clone + Ord, T: Stored> Stored for BTreeMap<K, T> {
    type Form = BTreeMap<K, T::Form>;

    fn store(&self) -> Self::Form {
        self.iter().map(|(key, value)| (key.clone(), value.store())).collect()
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        form.into_iter().map(|(key, value)| Ok((key, T::restore(value)?))).collect()
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    type Form = (A::Form, B::Form);

    fn store(&self) -> Self::Form {
        (self.0.store(), self.1.store())
    }

    fn restore((a, b): Self::Form) -> io::Result<Self> {
        Ok((A::restore(a)?, B::restore(b)?))
    }
}
