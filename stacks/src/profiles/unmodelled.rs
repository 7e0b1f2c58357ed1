//! Settings that name something real that no model has. Each is warned of and set aside, so that it fails no job.

use rankfall_models::Vocabulary;
use rankfall_models::profile::{Filter, Profile, Provider, Selection};
use rankfall_models::spec::{Environment, LauncherChoice, Medium, Spec};

use super::usual_launcher;

const SET_ASIDE: &str = "this runs as if it were not set";

const PROVIDERS: &[&str] =
    &["psm", "psm2", "psmx2", "opx", "gni", "ucx", "udp", "net", "lnx", "usnic", "sm2", "bgq", "efa-direct"];
const PMLS: &[&str] = &["yalla", "monitoring", "v", "crcpw", "pami"];
const MTLS: &[&str] = &["psm", "psm2", "portals4", "mxm"];
const BTLS: &[&str] = &["openib", "ofi", "uct", "usnic", "ugni", "portals4", "smcuda"];
const UCX_TRANSPORTS: &[&str] = &["xpmem", "ugni", "ugni_smsg", "ugni_rdma", "ugni_udt", "srd"];
/// These carry no message by themselves, so the rest of a list means the same without them.
const UCX_COPIERS: &[&str] = &[
    "knem",
    "cuda",
    "cuda_copy",
    "cuda_ipc",
    "gdr_copy",
    "rocm",
    "rocm_copy",
    "rocm_ipc",
    "rocm_gdr",
    "ze",
    "ze_copy",
    "gga",
    "gga_mlx5",
];

/// What is left of a variable's value, and a warning if that is not all of it.
pub(super) fn modelled_part(profile: &Profile, name: &str, value: &str) -> (Option<String>, Option<String>) {
    // A provider may be given with the layers above it, as in `verbs;ofi_rxm`.
    let items = || value.split(',').map(|item| item.split(';').next().unwrap_or_default().trim());
    let is_lacking = |item: &&str| match name {
        "FI_PROVIDER" | "I_MPI_OFI_PROVIDER" => lacks_provider(profile, item),
        _ if name.ends_with("_provider_include") => lacks_provider(profile, item),
        _ if name.ends_with("_if_include") || name.ends_with("_IFACE") || name == "UCX_NET_DEVICES" => {
            profile.restrictions.unmodelled_interfaces.iter().any(|stem| item.starts_with(stem))
        }
        "SLURM_MPI_TYPE" => *item == "cray_shasta" && !profile.library.pmi.contains(item),
        "OMPI_MCA_pml" => PMLS.contains(item),
        "OMPI_MCA_mtl" => MTLS.contains(item),
        // Only its fourth release has openib.
        "OMPI_MCA_btl" if *item == "openib" => profile.library.btls.iter().any(|btl| btl == item),
        "OMPI_MCA_btl" => BTLS.contains(item),
        "UCX_TLS" | "FI_MLX_TLS" => UCX_TRANSPORTS.contains(item),
        _ => false,
    };
    let is_copier = |item: &&str| name.ends_with("_TLS") && UCX_COPIERS.contains(item);
    let is_all_that_is_left = |btl: &&str| {
        let allowed = Filter::parse(value);
        name == "OMPI_MCA_btl" && value.starts_with('^') && allowed.allows(btl) && !allowed.allows("tcp")
    };
    if let Some(btl) = profile.restrictions.unmodelled_btl.filter(is_all_that_is_left) {
        return (None, Some(format!("{name} leaves {btl}, which is not modelled; {SET_ASIDE}")));
    }
    match (items().find(is_lacking), items().find(is_copier)) {
        _ if value.starts_with('^') => (Some(value.into()), None),
        (Some(item), _) => (None, Some(format!("{name} names {item}, which is not modelled; {SET_ASIDE}"))),
        (None, Some(item)) => {
            let rest: Vec<_> = items().filter(|item| !is_copier(item)).collect();
            (
                Some(rest.join(",")),
                Some(format!("{name} names {item}, which is not modelled, and is left out")),
            )
        }
        (None, None) => (Some(value.into()), None),
    }
}

/// A fabric's own provider counts too, if this stack's model has none. LINKx joins several, as in `shm+cxi:lnx`.
fn lacks_provider(profile: &Profile, listed: &str) -> bool {
    let of_fabrics =
        [Provider::Cxi, Provider::Efa].into_iter().filter(|it| !profile.library.providers.contains(it));
    let mut lacking = of_fabrics.map(|provider| provider.name()).chain(PROVIDERS.iter().copied());
    profile.library.selection != Selection::Pml && lacking.any(|name| listed.eq_ignore_ascii_case(name))
        || listed.split(['+', ':']).any(|part| PROVIDERS.contains(&part))
}

/// cm would have nothing to run on, so the choice of it is set aside with an MTL or a provider that is not modelled.
pub(super) fn rests_on_lacking_mtl(profile: &Profile, env: &Environment, name: &str) -> bool {
    let is_below =
        |name: &str| ["OMPI_MCA_mtl", "FI_PROVIDER"].contains(&name) || name.ends_with("_provider_include");
    let is_lacking =
        |(name, value): (&String, &String)| is_below(name) && modelled_part(profile, name, value).0.is_none();
    name == "OMPI_MCA_pml" && env[name].trim() == "cm" && env.iter().any(is_lacking)
}

/// A site builds its library for its own fabric. Gives a warning for each part of the job that no model has.
pub fn fit_to_cluster(profile: &mut Profile, spec: &Spec) -> Vec<String> {
    let (stack, library) = (&spec.job.stack, &mut profile.library);
    let mut warnings = Vec::new();
    let asks_for_ucx =
        spec.job.env.get("MPIR_CVAR_CH4_NETMOD").is_some_and(|it| it.trim().eq_ignore_ascii_case("ucx"));
    for (medium, provider) in [(Medium::Slingshot, Provider::Cxi), (Medium::Efa, Provider::Efa)] {
        match (spec.cluster.networks.iter().any(|network| network.medium == medium), library.selection) {
            (false, _) | (_, Selection::Session) => {}
            _ if !library.providers.contains(&provider) => {
                warnings
                    .push(format!("{stack} over {provider} is not modelled, so it uses the other networks"));
            }
            (_, Selection::Ucx) if asks_for_ucx => {
                warnings
                    .push(format!("UCX over {medium} is not modelled, so {stack} uses the other networks"));
            }
            (_, Selection::Ucx) => library.selection = Selection::Ofi,
            _ => {}
        }
    }
    // openib leaves InfiniBand to UCX, unless it is told otherwise.
    let has_roce = spec.cluster.networks.iter().any(|network| network.medium == Medium::Roce);
    profile.restrictions.unmodelled_btl =
        Some("openib").filter(|&it| has_roce && library.btls.iter().any(|btl| btl == it));
    for (medium, stem) in [(Medium::Infiniband, "ib"), (Medium::Slingshot, "hsn")] {
        let networks = || spec.cluster.networks.iter();
        if networks().any(|it| it.medium == medium) && !networks().any(|it| it.name.starts_with(stem)) {
            profile.restrictions.unmodelled_interfaces.push(stem);
        }
    }
    let usual = usual_launcher(stack);
    if usual != spec.job.launcher && usual == LauncherChoice::Srun {
        profile.launcher.requests.dialect = None;
        warnings.push(format!("{stack} under PALS or aprun is not modelled; {usual} stands in"));
    }
    warnings
}
