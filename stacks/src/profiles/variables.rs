//! The real environment variables. Each changes a profile's values, or its choice of transports.

use rankfall_sim::Span;

use super::unmodelled::{modelled_part, rests_on_lacking_mtl};
use crate::SpecError;
use rankfall_models::profile::{
    Channel, Exchange, Fabrics, Family, Filter, Profile, Provider, Selection, TlSet,
};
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
    "FI_PROVIDER", "The providers to use, or after ^, to leave out", |p, v| providers(p, v);
    "I_MPI_OFI_PROVIDER", "The one provider to use", |p, v| providers(p, v);
    "MPIR_CVAR_CH4_NETMOD", "ucx or ofi: what MPICH uses between nodes", |p, v| p.library.selection = netmod(v)?;
    "MPICH_SINGLE_HOST_ENABLED", "0 makes Cray MPICH open the adapter even on one node", |p, v| p.library.provider_on_one_node = !switch(v)?;
    "MPICH_SMP_SINGLE_COPY_MODE", "CMA, or another value to do without it", |p, v| p.shm.cma.enabled = v.eq_ignore_ascii_case("cma");
    "FI_CXI_RX_MATCH_MODE", "hardware; with hybrid or software, match entries never run out", |p, v| p.ofi.cxi.match_entries.take_if(|_| ["hybrid", "software"].contains(&v.to_lowercase().as_str()));
    "FI_CXI_DEFAULT_CQ_SIZE", "The events that a rank's queue holds", |p, v| p.ofi.cxi.events = Some(number(v)?);
    "FI_CXI_RDZV_THRESHOLD", "Bytes above which cxi asks first, less its least read of 2049", |p, v| p.ofi.cxi.channel.eager_limit = size(v)? + Bytes(2049);
    "PSM3_ALLOW_ROUTERS", "1 lets psm3 try a peer in another subnet", |p, v| p.ofi.psm3.checks_subnet = !switch(v)?;
    "PSM3_NIC", "psm3's interface", |p, v| p.restrictions.interfaces.insert(Provider::Psm3, v.into());
    "FI_TCP_IFACE", "How the name of the tcp provider's interface starts", |p, v| p.restrictions.interfaces.insert(Provider::RxmTcp, v.into());
    "FI_SOCKETS_IFACE", "The same for the sockets provider", |p, v| p.restrictions.interfaces.insert(Provider::Sockets, v.into());
    "FI_SOCKETS_MAX_CONN_RETRY", "How often sockets tries to connect", |p, v| p.ofi.sockets.tries = number(v)?;
    "FI_OFI_RXM_BUFFER_SIZE", "rxm's packet; what fits in one is eager, and verbs pins 128 for each peer", |p, v| rxm_buffer(p, size(v)?);
    "FI_OFI_RXM_SAR_LIMIT", "The largest message that rxm sends without asking", |p, v| rxm_limit(p, size(v)?);
    "FI_OFI_RXM_EAGER_LIMIT", "The same, for the releases that ignore those two over tcp", |p, v| rxm_eager_limit(p, size(v)?);
    "FI_MLX_TLS", "UCX_TLS, unless that is set", |p, v| tls(p, v);
    "UCX_TLS", "UCX's transports, with their aliases", |p, v| tls(p, v);
    "UCX_NET_DEVICES", "The devices that UCX may use, such as mlx5_0:1 or eth0", |p, v| ucx_devices(p, v);
    "UCX_IB_GID_INDEX", "Which of a RoCE port's addresses UCX uses, or auto", |p, v| p.restrictions.gid_index = (!v.eq_ignore_ascii_case("auto")).then(|| number(v)).transpose()?;
    "UCX_RNDV_THRESH", "Bytes from which UCX asks first; auto or inf; on 1.22 also by intra: and inter:", |p, v| rendezvous_from(p, &v.to_lowercase())?;
    "UCX_RC_TIMEOUT", "One try of RC and DC, rounded to 4.096 us times a power of two", |p, v| p.ucx.rc_timeout = rc_timeout(&v.to_lowercase())?;
    "UCX_RC_RETRY_COUNT", "Retries of RC and DC, at most 7", |p, v| p.ucx.rc_retry_count = number::<u8>(v)?.min(7);
    "UCX_UD_TIMEOUT", "How long UD retries; inf overflows, and acts as 0", |p, v| p.ucx.ud_timeout = if v.eq_ignore_ascii_case("inf") { Span::ZERO } else { time(v)? };
    "UCX_POSIX_USE_PROC_LINK", "Whether a peer's segment is opened through /proc", |p, v| proc_link(p, v)?;
    "OMPI_MCA_pml", "ob1, ucx or cm", |p, v| p.restrictions.pmls = Filter::parse(v);
    "OMPI_MCA_pml_ucx_tls", "any or tcp lets it take UCX with no RDMA transport", |p, v| p.restrictions.any_ucx_transport = v == "any" || v.contains("tcp");
    "OMPI_MCA_opal_common_ucx_tls", "The same", |p, v| p.restrictions.any_ucx_transport = v == "any" || v.contains("tcp");
    "OMPI_MCA_pml_ucx_devices", "any lets it prefer UCX on any maker's adapter", |p, v| p.restrictions.any_ucx_device = v == "any";
    "OMPI_MCA_opal_common_ucx_devices", "The same", |p, v| p.restrictions.any_ucx_device = v == "any";
    "OMPI_MCA_mtl", "ofi, or ^ofi to do without libfabric", |p, v| p.library.providers.retain(|_| Filter::parse(v).allows("ofi"));
    "OMPI_MCA_mtl_ofi_provider_include", "The providers that cm may use, even those that it usually leaves out", |p, v| p.restrictions.providers = Filter::parse(v);
    "OMPI_MCA_opal_common_ofi_provider_include", "The same", |p, v| p.restrictions.providers = Filter::parse(v);
    "OMPI_MCA_rmaps_base_oversubscribe", "1 allows more ranks than slots", |p, v| p.restrictions.request.oversubscribes = switch(v)?;
    "OMPI_MCA_btl", "The BTLs to use, or after ^, to leave out", |p, v| p.restrictions.btls = Filter::parse(v);
    "OMPI_MCA_btl_tcp_if_exclude", "Interfaces or subnets that the tcp BTL leaves out", |p, v| p.restrictions.btl_interfaces = Filter::parse(&format!("^{v}"));
    "OMPI_MCA_btl_tcp_if_include", "Interfaces or subnets that the tcp BTL uses; not with the former", |p, v| btl_interfaces(p, v);
    "OMPI_MCA_btl_tcp_eager_limit", "The tcp BTL's eager limit, with its header", |p, v| p.btl.channel.eager_limit = size(v)? - p.btl.header;
    "OMPI_MCA_btl_vader_eager_limit", "vader's eager limit, with its header", |p, v| vader_limit(p, size(v)?);
    "OMPI_MCA_btl_sm_eager_limit", "The same for sm", |p, v| vader_limit(p, size(v)?);
    "OMPI_MCA_btl_vader_single_copy_mechanism", "cma, or another value to do without it", |p, v| p.shm.cma.enabled = v.eq_ignore_ascii_case("cma");
    "OMPI_MCA_smsc", "The same for sm, as a list of components", |p, v| p.shm.cma.enabled = Filter::parse(v).allows("cma");
    "SLURM_KILL_BAD_EXIT", "1 makes srun end the step when a task fails", |p, v| p.launcher.kills_on_bad_end = switch(v)?;
    "SLURM_MPI_TYPE", "The PMI that srun offers: none, pmi2, pmix or cray_shasta", |p, v| p.restrictions.wrong_pmi = !p.library.pmi.split(',').any(|pmi| v.to_lowercase().starts_with(pmi));
}

/// Applies the variables that the stack reads, and gives a warning for each of the others.
pub fn apply(profile: &mut Profile, env: &Environment, under_srun: bool) -> Result<Vec<String>, SpecError> {
    let reads = profile.library.reads.clone();
    let is_read = |name: &str| {
        let family = Family::ALL.iter().find(|family| name.starts_with(family.name()));
        family
            .is_some_and(|family| if *family == Family::Slurm { under_srun } else { reads.contains(family) })
    };
    let mut warnings = Vec::new();
    for ((name, _), effect) in VARIABLES.iter().zip(EFFECTS) {
        let Some(value) = env.get(*name).filter(|_| is_read(name)) else { continue };
        let (value, warning) = modelled_part(profile, name, value.trim());
        warnings.extend(warning);
        if let Some(value) = value.filter(|_| !rests_on_lacking_mtl(profile, env, name)) {
            effect(profile, &value).map_err(|message| SpecError::new(*name, message))?;
        }
    }
    let lacks_ucx = profile.library.selection == Selection::Ofi && profile.library.shm_beside_ucx;
    let lacks_libfabric = profile.library.selection == Selection::Ucx;
    let warning = |(name, value): (&String, &String)| {
        let is_known = match name.starts_with("I_MPI_ADJUST_") {
            true => asks_for_modelled_algorithm(name, value),
            false => VARIABLES.iter().any(|(known, _)| known == name),
        };
        match (is_known, is_read(name)) {
            (true, true) if lacks_libfabric && name.starts_with("FI_") => {
                Some(format!("{name} has no effect: this stack uses UCX, unless MPIR_CVAR_CH4_NETMOD is ofi"))
            }
            (true, true) if lacks_ucx && name.starts_with("UCX_") => {
                Some(format!("{name} has no effect: here this stack uses libfabric"))
            }
            (true, true) => None,
            (true, false) => Some(format!("{name} has no effect: this stack and launcher do not read it")),
            (false, _) if name.starts_with("I_MPI_ADJUST_") => {
                Some(format!("{name}={value} is not modelled; set the step's `algorithm` instead"))
            }
            (false, _) => Some(format!("{name} is not modelled, and has no effect here")),
        }
    };
    warnings.extend(env.iter().filter_map(warning));
    Ok(warnings)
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
        older if ["tcp", "dapl", "tmi", "ofa"].iter().any(|name| older.ends_with(name)) => Ok(Fabrics::Usual),
        _ => Err(format!("`{value}` is not shm:ofi, ofi or shm")),
    }
}

fn providers(profile: &mut Profile, list: &str) {
    let (allowed, library) = (Filter::parse(list), &mut profile.library);
    if library.selection != Selection::Pml {
        // psm3 connects as the addresses are inserted.
        if list.eq_ignore_ascii_case(Provider::Psm3.name()) {
            library.exchange = Some(Exchange::Everyone);
        }
        profile.restrictions.providers = allowed;
        return;
    }
    // Open MPI has its own list of those to leave out, and psm3 is not on it.
    library.providers.retain(|provider| allowed.allows(provider.name()));
    library.only_if_named.retain(|&provider| provider != Provider::Psm3 || list.starts_with('^'));
}

fn netmod(value: &str) -> Result<Selection, String> {
    match value.to_lowercase().as_str() {
        "ucx" => Ok(Selection::Ucx),
        "ofi" => Ok(Selection::Ofi),
        _ => Err(format!("`{value}` is not ucx or ofi")),
    }
}

fn tls(profile: &mut Profile, list: &str) {
    profile.restrictions.tls = Some(TlSet::parse(list, &profile.ucx).0);
    profile.restrictions.tls_text = Some(list.into());
    profile.restrictions.lacks_auxiliary = !TlSet::allows_auxiliary(list, &profile.ucx);
}

/// Its older releases take every name as it stands.
fn ucx_devices(profile: &mut Profile, list: &str) {
    let has_patterns = profile.ucx.device_patterns;
    let denied = list.strip_prefix('^').filter(|_| has_patterns);
    let names = denied.unwrap_or(list).split(',').map(|name| name.trim().to_owned()).collect();
    profile.restrictions.devices_need_no_port = has_patterns;
    profile.restrictions.ucx_devices = match denied {
        _ if list == "all" => Filter::All,
        Some(_) => Filter::Except(names),
        None => Filter::Only(names),
    };
}

/// UCX does not start with a value that it cannot read.
fn proc_link(profile: &mut Profile, value: &str) -> Result<(), String> {
    profile.ucx.proc_link = switch(value)?;
    let word = value.to_lowercase();
    let is_late = ["on", "off"].contains(&word.as_str());
    if !(["y", "yes", "n", "no", "1", "0"].contains(&word.as_str()) || is_late && profile.ucx.keyed_values) {
        (profile.restrictions.tls, profile.restrictions.tls_text) = (Some(TlSet::default()), None);
        profile.restrictions.unreadable_proc_link = Some(value.into());
    }
    Ok(())
}

fn rendezvous_from(profile: &mut Profile, value: &str) -> Result<(), String> {
    let ucx = &mut profile.ucx;
    if value.contains(':') && !ucx.keyed_values {
        return Err(
            "this release of UCX takes one size; `intra:` and `inter:` need job.ucx = \"1.22\"".into()
        );
    }
    let mut parts: Vec<_> = value.split(',').map(|part| part.split_once(':').unwrap_or(("", part))).collect();
    // One with no key is the default for both.
    parts.sort_by_key(|(key, _)| !key.is_empty());
    for (key, value) in parts {
        let from = match value.trim() {
            "auto" => continue,
            "inf" => Bytes::UNLIMITED,
            // UCX reads every unit as a power of two.
            value => size(value.trim_end_matches(['b', 'B']))?,
        };
        let (within, between) = match key.trim() {
            "" => (true, true),
            "intra" => (true, false),
            "inter" => (false, true),
            key => return Err(format!("`{key}` is not intra or inter")),
        };
        if within {
            (ucx.shm.cma.from, ucx.shm.channel.eager_limit) = (from, from - Bytes(1));
        }
        if between {
            (ucx.tcp.channel.eager_limit, ucx.ib.eager_limit) = (from - Bytes(1), from - Bytes(1));
        }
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
    profile.shm.channel.eager_limit = limit - profile.btl.header;
    profile.shm.cma.from = profile.shm.channel.eager_limit + Bytes(1);
}

fn btl_interfaces(profile: &mut Profile, list: &str) {
    let restrictions = &mut profile.restrictions;
    restrictions.has_both_interface_lists = matches!(restrictions.btl_interfaces, Filter::Except(_));
    restrictions.btl_interfaces = Filter::parse(list);
}

fn rc_timeout(value: &str) -> Result<Span, String> {
    const UNIT: Span = Span::nanos(4096);
    if value == "inf" {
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
