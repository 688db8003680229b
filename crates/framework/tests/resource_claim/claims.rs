//! Seeded random claims that the API server accepts.

use fastrand::Rng;
use serde_json::{Value, json};

const CLASSES: [&str; 3] = ["gpu.example.com", "nic.example.com", "fpga"];
const DRIVERS: [&str; 2] = ["gpu.example.com", "nic.example.com"];
const ATTRIBUTES: [&str; 2] = ["example.com/numa", "resource.kubernetes.io/pcieRoot"];
const QUANTITIES: [&str; 4] = ["1", "500m", "40Gi", "10G"];
const TIMES: [&str; 2] = ["2025-08-27T10:00:00Z", "2026-01-01T23:59:59Z"];
const EXPRESSIONS: [&str; 3] = [
    r#"device.driver == "gpu.example.com""#,
    r#"device.attributes["example.com"].model in ["a100", "東京"]"#,
    "device.driver.size() < 40 &&\n  device.driver != '\\\\'",
];

/// A claim to create, and the status to give it then.
pub(crate) struct Claim {
    pub(crate) object: Value,
    pub(crate) status: Option<Value>,
}

/// A claim as a client of `version` would write it.
pub(crate) fn generate(seed: u64, version: &str) -> Claim {
    let mut generator = Generator(Rng::with_seed(seed));

    let mut requests = Vec::new();
    // What a result can refer to: a request for one class, or a subrequest.
    let mut names = Vec::new();
    for index in 0..generator.0.usize(0..7) {
        let request = generator.request(&format!("request-{index}"), version, &mut names);
        requests.push(request);
    }

    let mut object = json!({
        "apiVersion": format!("resource.k8s.io/{version}"),
        "kind": "ResourceClaim",
        "metadata": {
            "name": format!("claim-{seed}"),
            "labels": generator.maybe(json!({"team": "a"})),
            "annotations": generator.maybe(json!({"example.com/note": "<\"Zürich\">\n"})),
        },
        "spec": {"devices": {"requests": requests}},
    });
    if names.is_empty() {
        return Claim {
            object,
            status: None,
        };
    }

    let devices = &mut object["spec"]["devices"];
    devices["constraints"] = generator.list(|generator| generator.constraint(&names));
    devices["config"] = generator.list(|generator| generator.config(&names));
    let status = generator.0.bool().then(|| generator.status(&names));
    Claim { object, status }
}

/// The API server takes a null for an absent field, so the methods use one to leave a field out.
struct Generator(Rng);

impl Generator {
    /// Adds the names under which it can be allocated to `names`.
    fn request(&mut self, name: &str, version: &str, names: &mut Vec<String>) -> Value {
        if self.0.u8(0..3) == 0 {
            let mut subrequests = Vec::new();
            for index in 0..self.0.usize(1..4) {
                let mut subrequest = self.devices_of_one_class();
                subrequest["name"] = json!(format!("choice-{index}"));
                subrequests.push(subrequest);
                names.push(format!("{name}/choice-{index}"));
            }
            return json!({"name": name, "firstAvailable": subrequests});
        }

        names.push(name.to_owned());
        let mut exact = self.devices_of_one_class();
        exact["adminAccess"] = self.pick([None, Some(false), Some(true)]);
        if version == "v1beta1" {
            exact["name"] = json!(name);
            return exact;
        }
        json!({"name": name, "exactly": exact})
    }

    fn devices_of_one_class(&mut self) -> Value {
        let mut request = json!({
            "deviceClassName": self.pick(CLASSES),
            "allocationMode": self.pick([None, Some("ExactCount"), Some("All")]),
            "selectors": self.list(Self::selector),
            "tolerations": self.list(Self::toleration),
        });
        if request["allocationMode"] != "All" {
            request["count"] = self.pick([None, Some(2), Some(16), Some(i64::MAX)]);
        }
        if self.0.bool() {
            request["capacity"] = json!({"requests": self.capacities()});
        }
        request
    }

    fn selector(&mut self) -> Value {
        json!({"cel": {"expression": self.pick(EXPRESSIONS)}})
    }

    fn toleration(&mut self) -> Value {
        let mut toleration = json!({
            "key": self.pick(["example.com/unhealthy", "maintenance"]),
            "operator": self.pick([None, Some("Equal"), Some("Exists")]),
            "effect": self.pick([None, Some("NoSchedule"), Some("NoExecute")]),
            "tolerationSeconds": self.pick([None, Some(0), Some(300)]),
        });
        if toleration["operator"] != "Exists" {
            toleration["value"] = self.pick([None, Some("true"), Some("planned")]);
        }
        toleration
    }

    /// A map that is sometimes empty.
    fn capacities(&mut self) -> Value {
        let mut capacities = json!({});
        for name in ["memory", "example.com/bandwidth"] {
            if self.0.bool() {
                capacities[name] = self.pick(QUANTITIES);
            }
        }
        capacities
    }

    fn constraint(&mut self, names: &[String]) -> Value {
        let rule = if self.0.bool() {
            "matchAttribute"
        } else {
            "distinctAttribute"
        };
        json!({"requests": self.some_of(names), rule: self.pick(ATTRIBUTES)})
    }

    fn config(&mut self, names: &[String]) -> Value {
        let opaque = json!({"driver": self.pick(DRIVERS), "parameters": self.opaque_data()});
        json!({"requests": self.some_of(names), "opaque": opaque})
    }

    /// Data that no conversion may touch, even where it looks like a request.
    fn opaque_data(&mut self) -> Value {
        self.pick([
            json!({}),
            json!({"kind": "GpuConfig", "sharing": {"share": 0.25, "limit": null}}),
            json!({"requests": [{"deviceClassName": "", "exactly": {"count": 1}}]}),
        ])
    }

    fn status(&mut self, names: &[String]) -> Value {
        let mut results = Vec::new();
        let mut devices = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let share = format!("00000000-0000-4000-8000-{:012x}", self.0.u32(..));
            let device = json!({
                "driver": self.pick(DRIVERS),
                "pool": self.pick(["node-1", "rack/2"]),
                "device": format!("device-{index}"),
                "shareID": self.maybe(json!(share)),
            });
            results.push(self.result(device.clone(), name));
            if self.0.bool() {
                devices.push(self.device_status(device));
            }
        }

        let config = self.list(|generator| {
            let mut config = generator.config(names);
            config["source"] = generator.pick(["FromClass", "FromClaim"]);
            config
        });
        let term = self.pick([
            json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}),
            json!({"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["b"]}]}),
        ]);
        let time = self.pick(TIMES);
        let consumer = self.pick([
            json!({"resource": "pods", "name": "trainer", "uid": "1"}),
            json!({"apiGroup": "batch", "resource": "jobs", "name": "nightly", "uid": "2"}),
        ]);
        json!({
            "allocation": {
                "devices": {"results": results, "config": config},
                "nodeSelector": self.maybe(json!({"nodeSelectorTerms": [term]})),
                "allocationTimestamp": self.maybe(time),
            },
            "devices": devices,
            "reservedFor": self.maybe(json!([consumer])),
        })
    }

    fn result(&mut self, mut device: Value, request: &str) -> Value {
        device["request"] = json!(request);
        device["adminAccess"] = self.pick([None, Some(false), Some(true)]);
        device["tolerations"] = self.list(Self::toleration);
        device["consumedCapacity"] = self.capacities();
        if self.0.bool() {
            device["bindingConditions"] = json!(["Attached"]);
            device["bindingFailureConditions"] = json!(["AttachFailed"]);
        }
        device
    }

    fn device_status(&mut self, mut device: Value) -> Value {
        device["conditions"] = json!([{
            "type": "Ready",
            "status": self.pick(["True", "False"]),
            "reason": "Probed",
            "message": self.pick(["", "the link is up"]),
            "observedGeneration": self.pick([None, Some(1)]),
            "lastTransitionTime": self.pick(TIMES),
        }]);
        let data = self.opaque_data();
        device["data"] = self.maybe(data);
        device["networkData"] = self.maybe(json!({
            "interfaceName": "net1",
            "ips": ["192.0.2.5/24", "2001:db8::5/64"],
            "hardwareAddress": "02:00:00:00:00:05",
        }));
        device
    }

    /// A list of up to two items.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Value) -> Value {
        (0..self.0.usize(0..3)).map(|_| item(self)).collect()
    }

    fn some_of(&mut self, names: &[String]) -> Value {
        names.iter().filter(|_| self.0.bool()).cloned().collect()
    }

    fn maybe(&mut self, value: Value) -> Value {
        self.pick([Value::Null, value])
    }

    fn pick<T: Into<Value>, const N: usize>(&mut self, choices: [T; N]) -> Value {
        self.0.choice(choices).unwrap().into()
    }
}
