//! The releases of a small operator. A Widget has a namespace and a status, and a Gadget neither.

use slipway_framework::{core::KindBuilder, prelude::*};

pub(crate) const GROUP: &str = "stored.example.com";

mod v1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "stored.example.com", version = "v1", kind = "Widget")]
    #[kube(namespaced, status = "Status")]
    pub(super) struct WidgetSpec {
        colour: Option<String>,
        count: Option<i64>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub(super) struct Status {
        phase: Option<String>,
    }

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "stored.example.com", version = "v1", kind = "Gadget")]
    pub(super) struct GadgetSpec {
        colour: Option<String>,
        count: Option<i64>,
    }
}

mod v2 {
    use super::v1::Status;
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "stored.example.com", version = "v2", kind = "Widget")]
    #[kube(namespaced, status = "Status")]
    pub(super) struct WidgetSpec {
        pub(super) paint: Option<String>,
        pub(super) count: Option<i64>,
    }

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "stored.example.com", version = "v2", kind = "Gadget")]
    pub(super) struct GadgetSpec {
        pub(super) paint: Option<String>,
        pub(super) count: Option<i64>,
    }
}

pub(crate) fn only_v1() -> Operator {
    operator(
        Kind::stored_as::<v1::Widget>().build(),
        Kind::stored_as::<v1::Gadget>().build(),
    )
}

pub(crate) fn serves_v2() -> Operator {
    let widgets = Kind::stored_as::<v1::Widget>().converts::<v1::Widget, v2::Widget>(v1_to_v2());
    let gadgets = Kind::stored_as::<v1::Gadget>().converts::<v1::Gadget, v2::Gadget>(v1_to_v2());
    operator(widgets.build(), gadgets.build())
}

pub(crate) fn stores_v2() -> Operator {
    operator(
        widgets().also_serves::<v1::Widget>(v1_to_v2()).build(),
        gadgets().also_serves::<v1::Gadget>(v1_to_v2()).build(),
    )
}

pub(crate) fn only_v2() -> Operator {
    operator(widgets().build(), gadgets().build())
}

fn v1_to_v2() -> Conversion {
    Conversion::new().moved("spec.colour", "spec.paint")
}

fn widgets() -> KindBuilder<v2::Widget> {
    Kind::stored_as::<v2::Widget>().defaulter(|widget: &mut v2::Widget, _: Option<&v2::Widget>| {
        widget.spec.count.get_or_insert(1);
    })
}

fn gadgets() -> KindBuilder<v2::Gadget> {
    Kind::stored_as::<v2::Gadget>()
        .defaulter(|gadget: &mut v2::Gadget, _: Option<&v2::Gadget>| {
            gadget.spec.count.get_or_insert(1);
        })
        .validator(NoMauve)
}

/// A rule that refuses every write to some objects of the earlier releases.
struct NoMauve;

impl slipway_framework::core::admission::Validator<v2::Gadget> for NoMauve {
    fn validate(&self, _gadget: &v2::Gadget, _faults: &mut Faults) {}

    fn validate_change(&self, gadget: &v2::Gadget, _: Option<&v2::Gadget>, faults: &mut Faults) {
        if gadget.spec.paint.as_deref() == Some("mauve") {
            faults.refuse(Fault::forbidden(Path::new("spec.paint"), "no mauve"));
        }
    }
}

fn operator(widgets: Kind, gadgets: Kind) -> Operator {
    Operator::new("stored")
        .register(Registration::new(widgets))
        .register(Registration::new(gadgets))
}
