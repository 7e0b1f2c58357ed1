//! `[cluster]`, checked.

use rankfall_models::Bytes;
use rankfall_models::spec::{Cluster, Limits, TcpSettings};

use super::hosts::Directory;
use super::problem::{Key, Problem};
use super::values::{Dotted, whole};
use super::{file, network};
use crate::text::{quote, suggest};

const SYN_RETRIES: &str = "net.ipv4.tcp_syn_retries";
const RETRIES2: &str = "net.ipv4.tcp_retries2";

pub fn check(
    cluster: &file::Cluster,
    hosts: &Directory,
    warnings: &mut Vec<String>,
) -> Result<Cluster, Problem> {
    let [memory, dev_shm, memlock] = [cluster.memory, cluster.dev_shm, cluster.memlock]
        .map(|size| size.map(|size| size.0).filter(|&size| size != Bytes::UNLIMITED));
    let [queue_pairs, nofile] = [cluster.queue_pairs, cluster.nofile]
        .map(|quota| quota.map(|quota| quota.0.0).filter(|&quota| quota != u64::MAX));
    Ok(Cluster {
        nodes: hosts.nodes,
        hosts: hosts.hosts(),
        cores: cluster.cores.map(|count| count.0 as u32),
        limits: Limits { memory, dev_shm, queue_pairs, nofile, memlock },
        tcp: tcp_settings(&cluster.sysctl, warnings)?,
        networks: network::check_all(&cluster.network, hosts)?,
    })
}

fn tcp_settings(sysctl: &Dotted, warnings: &mut Vec<String>) -> Result<TcpSettings, Problem> {
    let mut tcp = TcpSettings::default();
    for (name, value) in &sysctl.0 {
        // The kernel's own bounds.
        let (setting, least, most) = match name.as_str() {
            SYN_RETRIES => (&mut tcp.syn_retries, 1, 127),
            RETRIES2 => (&mut tcp.retries2, 0, 255),
            _ => {
                let help = suggest(name, [SYN_RETRIES, RETRIES2]);
                warnings.push(format!("cluster.sysctl: {} is not modelled; {help}", quote(name)));
                continue;
            }
        };
        let key = Key::of("cluster.sysctl").join(name);
        *setting = whole(value, least, most).map_err(|message| key.wrong(message))? as u8;
    }
    Ok(tcp)
}
