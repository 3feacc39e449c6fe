//! The name server inside a run. It asks nobody: each name gets an address of its own, by which a later connection
//! is traced back to that name.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use crate::address::clean_host;
use crate::{Proxy, locked};

/// Reserved for benchmarks, so that no real host has one.
const FIRST: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
const MOST_NAMES: usize = 16_384;

#[derive(Default)]
pub(crate) struct Names(Mutex<Table>);

#[derive(Default)]
struct Table {
    names: Vec<String>,
    places: HashMap<String, usize>,
}

impl Names {
    /// The name that was given this address, else the address itself.
    pub(crate) fn host_at(&self, address: Ipv4Addr) -> String {
        let place = address.to_bits().wrapping_sub(FIRST) as usize;
        locked(&self.0).names.get(place).cloned().unwrap_or_else(|| address.to_string())
    }

    fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let name = clean_host(name)?;
        if name == "localhost" || name.ends_with(".localhost") {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let Table { names, places } = &mut *locked(&self.0);
        if !places.contains_key(&name) && names.len() < MOST_NAMES {
            places.insert(name.clone(), names.len());
            names.push(name.clone());
        }
        Some(Ipv4Addr::from_bits(FIRST + *places.get(&name)? as u32))
    }

    fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        const HEADER: usize = 12;
        let (mut at, mut labels) = (HEADER, Vec::new());
        while let length @ 1.. = usize::from(*query.get(at)?) {
            labels.push(std::str::from_utf8(query.get(at + 1..=at + length)?).ok()?);
            at += length + 1;
        }
        let question = query.get(HEADER..at + 5)?;
        let address = self.address_of(&labels.join("."));
        let no_such_name = if address.is_none() { 3 } else { 0 };
        let address = address.filter(|_| question.ends_with(&[0, 1, 0, 1]));
        let header = [query[0], query[1], 0x81, 0x80 | no_such_name, 0, 1, 0, address.is_some().into(), 0, 0, 0, 0];
        let mut reply = [&header, question].concat();
        if let Some(address) = address {
            // The name in the question, type A, class IN, good for a minute, four bytes.
            reply.extend([0xc0, HEADER as u8, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4]);
            reply.extend(address.octets());
        }
        Some(reply)
    }
}

impl Proxy {
    pub async fn serve_names(self: Arc<Self>, socket: std::net::UdpSocket) -> std::io::Result<()> {
        socket.set_nonblocking(true)?;
        let socket = tokio::net::UdpSocket::from_std(socket)?;
        let mut query = [0; 512];
        loop {
            let (length, asker) = socket.recv_from(&mut query).await?;
            if let Some(reply) = self.names.answer(&query[..length]) {
                let _ = socket.send_to(&reply, asker).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_is_traced_back_from_its_address() {
        let names = Names::default();
        let query = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x02db\x07EXAMPLE\x03com\0\0\x01\0\x01";
        let reply = names.answer(query).unwrap();
        assert_eq!(names.host_at(Ipv4Addr::from(*reply.last_chunk::<4>().unwrap())), "db.example.com");
        assert_eq!(names.answer(query).unwrap(), reply);
        assert_eq!(names.host_at(Ipv4Addr::new(203, 0, 113, 9)), "203.0.113.9");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_reply_echoes_its_query(query in prop::collection::vec(0u8..6, 0..64)) {
            if let Some(reply) = Names::default().answer(&query) {
                prop_assert_eq!(&reply[..2], &query[..2]);
            }
        }
    }
}
