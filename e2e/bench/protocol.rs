//! The same Machines, from the simulated provider compiled in and from that provider served.

use crate::{
    figures::Figures,
    fleet::{self, SERVING, Work},
    harness::*,
};

const SIZE: usize = 1000;

pub async fn measure(figures: &mut Figures) {
    compiled_in(figures).await;
    served(figures).await;
}

async fn compiled_in(figures: &mut Figures) {
    let (site, manager) = Site::installed(&SERVING).await;
    fill("compiled in", &site, &manager, figures).await;
}

async fn served(figures: &mut Figures) {
    let (site, manager) = Site::installed(&[&SERVING[..], &["--providers=none"]].concat()).await;
    let _provider = site.serve_simulated(None).await;
    fill("served", &site, &manager, figures).await;
}

async fn fill(name: &str, site: &Site, manager: &Manager, figures: &mut Figures) {
    let work = Work {
        name,
        size: SIZE,
        kind: DEPLOYMENT,
        pool: fleet::deployment,
        counter: "readyReplicas",
    };
    fleet::fill(&site.space().await, manager.process.id(), work, figures).await;
}
