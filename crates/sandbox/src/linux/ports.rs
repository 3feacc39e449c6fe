//! Notes the loopback ports that the program tries and that nothing in the run ever serves.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use crate::network::listening_ports;

const MOST_PORTS: usize = 1000;

/// Whether each has been served.
#[derive(Default)]
pub(super) struct Ports(Mutex<BTreeMap<u16, bool>>);

impl Ports {
    pub(super) fn tried(&self, port: u16) {
        let mut ports = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if ports.get(&port).map_or(ports.len() < MOST_PORTS, |is_served| !is_served) {
            ports.insert(port, listening_ports().contains(&port));
        }
    }

    pub(super) fn unserved(&self) -> Vec<u16> {
        let ports = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        ports.iter().filter(|(_, is_served)| !**is_served).map(|(port, _)| *port).collect()
    }
}
