//! An author's typed function, as one from JSON to JSON that cannot panic.

use crate::json;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::{
    any::Any,
    fmt::{self, Display},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

/// What the function of a [computed step](crate::Conversion::computed) may return: a `T`, or a
/// `Result` of one whose error can be shown.
pub trait Computed<T> {
    /// The value, or the message that says why there is none.
    fn into_result(self) -> Result<T, String>;
}

impl<T> Computed<T> for T {
    fn into_result(self) -> Result<T, String> {
        Ok(self)
    }
}

impl<T, E: Display> Computed<T> for Result<T, E> {
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| error.to_string())
    }
}

type Erased = dyn Fn(&Value) -> Result<Value, String> + Send + Sync;

#[derive(Clone)]
pub(super) struct Function(Arc<Erased>);

impl Function {
    pub(super) fn new<Input: DeserializeOwned, Output: Serialize>(
        function: impl Fn(Input) -> Result<Output, String> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |input| {
            let input = Input::deserialize(input).map_err(|error| error.to_string())?;
            json::to_value(&function(input)?).map_err(|error| error.to_string())
        }))
    }

    /// Fails if the input does not decode, or if the function fails or panics.
    pub(super) fn call(&self, input: &Value) -> Result<Value, String> {
        match catch_unwind(AssertUnwindSafe(|| self.0(input))) {
            Ok(result) => result,
            Err(panic) => Err(format!("the conversion panicked: {}", message(&*panic))),
        }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Function")
    }
}

fn message(panic: &dyn Any) -> &str {
    match panic.downcast_ref::<String>() {
        Some(message) => message,
        None => panic.downcast_ref::<&str>().unwrap_or(&"no message"),
    }
}
