//! The real environment variables. Each changes a profile's values, or its choice of transports.

use rankfall_sim::Span;

use crate::SpecError;
use rankfall_models::profile::{Channel, Fabrics, Family, Filter, Profile, Provider, TlSet};
use rankfall_models::spec::{CollectiveKind, Environment};
use rankfall_models::{Bytes, Vocabulary, units};

macro_rules! variables {
    ($($name:literal, $meaning:literal, |$profile:ident, $value:ident| $effect:expr;)+) => {
        /// The variables that are modelled, each with what it does. A later one wins over an earlier.
        pub const VARIABLES: &[(&str, &str)] = &[$(($name, $meaning)),+];

        const EFFECTS: &[fn(&mut Profile, &str) -> Result<(), String>] = &[$(|$profile, $value| {
            $effect;
            Ok(())
        }),+];
    };
}

variables! {
    "I_MPI_FABRICS", "shm:ofi, ofi or shm: what carries messages within a node", |p, v| p.restrictions.fabrics = fabrics(v)?;
    "I_MPI_SHM", "off disables Intel's shared memory; a CPU's tuning changes nothing", |p, v| p.restrictions.shm_off = switch(v) == Ok(false);
    "I_MPI_SHM_CMA", "0 turns CMA off; 1 leaves it to the platform; 2 forces it", |p, v| match v {
        "2" => p.shm.cma.enabled = true,
        _ => p.shm.cma.enabled &= switch(v)?,
    };
    "I_MPI_SHM_CMA_THRESHOLD", "Bytes from which Intel's shared memory uses CMA", |p, v| p.shm.cma.from = size(v)?.max(p.shm.cma.floor);
    "I_MPI_ADJUST_SCATTERV", "0 leaves the algorithm to the library; 1 is linear", |p, v| p.library.tuning.retain(|row| v != "1" || row.collective != CollectiveKind::Scatterv);
    "FI_PROVIDER", "The providers to use, or after ^, to leave out", |p, v| p.restrictions.providers = Filter::parse(v);
    "I_MPI_OFI_PROVIDER", "The one provider to use", |p, v| p.restrictions.providers = Filter::parse(v);
    "FI_TCP_IFACE", "How the name of the tcp provider's interface starts", |p, v| p.restrictions.interfaces.insert(Provider::RxmTcp, v.into());
    "FI_SOCKETS_IFACE", "The same for the sockets provider", |p, v| p.restrictions.interfaces.insert(Provider::Sockets, v.into());
    "FI_SOCKETS_MAX_CONN_RETRY", "How often sockets tries to connect", |p, v| p.ofi.sockets.tries = number(v)?;
    "FI_OFI_RXM_BUFFER_SIZE", "rxm's packet; what fits in one is eager, and verbs pins 128 for each peer", |p, v| rxm_buffer(p, size(v)?);
    "FI_OFI_RXM_SAR_LIMIT", "The largest message that rxm sends without asking", |p, v| rxm_limit(p, size(v)?);
    "FI_OFI_RXM_EAGER_LIMIT", "The same, for the releases that ignore those two over tcp", |p, v| rxm_eager_limit(p, size(v)?);
    "FI_MLX_TLS", "UCX_TLS, unless that is set", |p, v| tls(p, v);
    "UCX_TLS", "UCX's transports, with their aliases", |p, v| tls(p, v);
    "UCX_NET_DEVICES", "The devices that UCX may use, such as mlx5_0:1 or eth0", |p, v| p.restrictions.ucx_devices = Filter::parse(v);
    "UCX_RNDV_THRESH", "Bytes from which UCX asks first; auto or inf", |p, v| rendezvous_from(p, v)?;
    "UCX_RC_TIMEOUT", "One try of RC and DC, rounded to 4.096 us times a power of two", |p, v| p.ucx.rc_timeout = rc_timeout(v)?;
    "UCX_RC_RETRY_COUNT", "Retries of RC and DC, at most 7", |p, v| p.ucx.rc_retry_count = number::<u8>(v)?.min(7);
    "UCX_UD_TIMEOUT", "How long UD retries", |p, v| p.ucx.ud_timeout = time(v)?;
    "UCX_POSIX_USE_PROC_LINK", "Whether a peer's segment is opened through /proc", |p, v| p.ucx.proc_link = switch(v)?;
    "OMPI_MCA_pml", "ob1 or ucx", |p, v| p.restrictions.pmls = Filter::parse(v);
    "OMPI_MCA_btl", "The BTLs to use, or after ^, to leave out", |p, v| p.restrictions.btls = Filter::parse(v);
    "OMPI_MCA_btl_tcp_if_exclude", "Interfaces or subnets that the tcp BTL leaves out", |p, v| p.restrictions.btl_interfaces = Filter::parse(&format!("^{v}"));
    "OMPI_MCA_btl_tcp_if_include", "Interfaces or subnets that the tcp BTL uses", |p, v| p.restrictions.btl_interfaces = Filter::parse(v);
    "OMPI_MCA_btl_tcp_eager_limit", "The tcp BTL's eager limit, with its header", |p, v| p.btl.channel.eager_limit = size(v)? - OB1_HEADER;
    "OMPI_MCA_btl_vader_eager_limit", "vader's eager limit, with its header", |p, v| vader_limit(p, size(v)?);
    "OMPI_MCA_btl_sm_eager_limit", "The same for sm", |p, v| vader_limit(p, size(v)?);
    "OMPI_MCA_btl_vader_single_copy_mechanism", "cma, or another value to do without it", |p, v| p.shm.cma.enabled = v.eq_ignore_ascii_case("cma");
    "OMPI_MCA_smsc", "The same for sm, as a list of components", |p, v| p.shm.cma.enabled = Filter::parse(v).allows("cma");
    "SLURM_KILL_BAD_EXIT", "1 makes srun end the step when a task fails", |p, v| p.launcher.kills_on_bad_end = switch(v)?;
    "SLURM_MPI_TYPE", "The PMI that srun offers: none, pmi2 or pmix", |p, v| p.restrictions.wrong_pmi = !v.to_lowercase().starts_with(&p.library.pmi);
}

const OB1_HEADER: Bytes = Bytes(56);

/// Applies the variables that the stack reads, and gives a warning for each of the others.
pub fn apply(profile: &mut Profile, env: &Environment, under_srun: bool) -> Result<Vec<String>, SpecError> {
    let reads = profile.library.reads.clone();
    let is_read = |name: &str| {
        let family = Family::ALL.iter().find(|family| name.starts_with(family.name()));
        family
            .is_some_and(|family| if *family == Family::Slurm { under_srun } else { reads.contains(family) })
    };
    for ((name, _), effect) in VARIABLES.iter().zip(EFFECTS) {
        if let Some(value) = env.get(*name).filter(|_| is_read(name)) {
            effect(profile, value.trim()).map_err(|message| SpecError::new(*name, message))?;
        }
    }
    let warning = |(name, value): (&String, &String)| {
        let is_known = match name.starts_with("I_MPI_ADJUST_") {
            true => asks_for_modelled_algorithm(name, value),
            false => VARIABLES.iter().any(|(known, _)| known == name),
        };
        match (is_known, is_read(name)) {
            (true, true) => None,
            (true, false) => Some(format!("{name} has no effect: this stack and launcher do not read it")),
            (false, _) if name.starts_with("I_MPI_ADJUST_") => {
                Some(format!("{name}={value} is not modelled; set the step's `algorithm` instead"))
            }
            (false, _) => Some(format!("{name} is not modelled, and has no effect here")),
        }
    };
    Ok(env.iter().filter_map(warning).collect())
}

/// 0 means the default; for the two irregular collectives, 1 is linear.
fn asks_for_modelled_algorithm(name: &str, value: &str) -> bool {
    let kind = name.strip_prefix("I_MPI_ADJUST_").and_then(CollectiveKind::from_name);
    matches!(
        (kind, value.trim()),
        (Some(_), "0") | (Some(CollectiveKind::Scatterv | CollectiveKind::Gatherv), "1")
    )
}

fn fabrics(value: &str) -> Result<Fabrics, String> {
    match value.to_lowercase().as_str() {
        "shm:ofi" => Ok(Fabrics::ShmAndOfi),
        "ofi" | "ofi:ofi" => Ok(Fabrics::Ofi),
        "shm" => Ok(Fabrics::Shm),
        // The library warns about the fabrics of its older releases, and goes on with the default.
        older if ["tcp", "dapl", "tmi", "ofa"].iter().any(|name| older.ends_with(name)) => {
            Ok(Fabrics::ShmAndOfi)
        }
        _ => Err(format!("`{value}` is not shm:ofi, ofi or shm")),
    }
}

fn tls(profile: &mut Profile, list: &str) {
    let (set, unknown) = TlSet::parse(list, &profile.ucx);
    profile.restrictions.tls = Some(set);
    profile.restrictions.tls_text = Some(list.into());
    profile.restrictions.unknown_tls = unknown.into_iter().map(str::to_owned).collect();
}

fn rendezvous_from(profile: &mut Profile, value: &str) -> Result<(), String> {
    let from = match value {
        "auto" => return Ok(()),
        "inf" => Bytes::UNLIMITED,
        // UCX reads every unit as a power of two.
        _ => size(value.trim_end_matches(['b', 'B']))?,
    };
    let ucx = &mut profile.ucx;
    ucx.shm.cma.from = from;
    for channel in [&mut ucx.shm.channel, &mut ucx.tcp.channel, &mut ucx.ib] {
        channel.eager_limit = from - Bytes(1);
    }
    Ok(())
}

fn rxm_buffer(profile: &mut Profile, size: Bytes) {
    profile.ofi.verbs.pinned_per_peer = size * 128;
    for channel in tunable_rxm(profile) {
        channel.cell = size;
        channel.eager_limit = channel.eager_limit.max(size);
    }
}

fn rxm_limit(profile: &mut Profile, limit: Bytes) {
    tunable_rxm(profile).for_each(|channel| channel.eager_limit = limit.max(channel.cell));
}

fn tunable_rxm(profile: &mut Profile) -> impl Iterator<Item = &mut Channel> {
    let ofi = &mut profile.ofi;
    ofi.rxm.is_tunable.then_some(&mut ofi.rxm.channel).into_iter().chain([&mut ofi.verbs.channel])
}

fn rxm_eager_limit(profile: &mut Profile, limit: Bytes) {
    let rxm = &mut profile.ofi.rxm;
    if !rxm.is_tunable && rxm.channel.eager_limit != Bytes::UNLIMITED {
        rxm.channel.eager_limit = limit;
    }
}

fn vader_limit(profile: &mut Profile, limit: Bytes) {
    profile.shm.channel.eager_limit = limit - OB1_HEADER;
    profile.shm.cma.from = limit - OB1_HEADER + Bytes(1);
}

fn rc_timeout(value: &str) -> Result<Span, String> {
    const UNIT: Span = Span::nanos(4096);
    if value == "inf" || value == "0" {
        return Ok(Span(u64::MAX));
    }
    // Times the square root of two, so that rounding down gives the nearest power.
    let units = (time(value)? * 181 / 128).0 / UNIT.0;
    Ok(UNIT * (1 << units.max(2).ilog2().min(31)))
}

/// A bare number is seconds.
fn time(value: &str) -> Result<Span, String> {
    units::parse_span(value)
        .or_else(|error| units::parse_span(&format!("{value}s")).map_err(|_| error.to_string()))
}

fn size(value: &str) -> Result<Bytes, String> {
    value.parse().map_err(|error: units::UnitError| error.to_string())
}

fn number<N: std::str::FromStr>(value: &str) -> Result<N, String> {
    value.parse().map_err(|_| format!("`{value}` is not a whole number in range"))
}

fn switch(value: &str) -> Result<bool, String> {
    match value.to_lowercase().as_str() {
        "1" | "y" | "yes" | "on" | "enable" | "true" => Ok(true),
        "0" | "n" | "no" | "off" | "disable" | "false" => Ok(false),
        _ => Err(format!("`{value}` is neither on nor off")),
    }
}
