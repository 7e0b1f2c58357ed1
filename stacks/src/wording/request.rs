//! What each launcher prints when it refuses a request.

use super::hydra::SOURCES;
use super::open_mpi::block;
use super::page::{Fields, Page};
use super::{LauncherWords, Suspect};
use rankfall_models::NodeId;
use rankfall_models::happening::BadRequest;

const BOOTSTRAP_FLAG: &str = "\
[mpiexec@{head}] match_arg ({src}/libhydra/arg/hydra_arg.c:82): unrecognized argument {name}
[mpiexec@{head}] HYD_arg_parse_array ({src}/libhydra/arg/hydra_arg.c:106): argument matching returned error
[mpiexec@{head}] mpiexec_get_parameters ({src}/mpiexec/mpiexec_params.c:1294): error parsing input array
[mpiexec@{head}] main ({src}/mpiexec/mpiexec.c:1729): error parsing parameters";

const ORTE_FLAG: &str = "\
mpirun: Error: unknown option \"{flag}\"
Type 'mpirun --help' for usage.";

const ORTE_BINDING: &str = "\
The specified binding policy is not recognized:

  Policy: {binding}

Please check for a typo or ensure that the option is a supported
one.";

/// It goes on to explain slots.
const SLOTS: &str = "\
There are not enough slots available in the system to satisfy the {ranks}
slots that were requested by the application:

  {program}

Either request fewer {unit} for your application, or make more slots
available for use.

Alternatively, you can use the {remedy} option to ignore the
number of available slots when deciding the number of processes to
launch.";

const ORTE_CORES: &str = "\
A request was made to bind to that would result in binding more
processes than cpus on a resource:

   Bind to:     CORE
   Node:        {head}
   #processes:  2
   #cpus:       1

You can override this protection by adding the \"overload-allowed\"
option to your binding directive.";

const PRTE_FLAG: &str = "\
An unrecognized option was included on the mpirun command line:

  Option: --{name}

Please use the \"mpirun --help\" command to obtain a list of all
supported options.";

const PRTE_BINDING: &str = "\
The specified bindto directive is not recognized:

  Directive: {binding}
  Valid directives: none:hwthread:core:l1cache:l2cache:l3cache:numa:package

Please check for a typo or ensure that the directive is a supported one.";

const PRTE_CORES: &str = "\
A request was made to bind that would require binding
processes to more cpus than are available in your allocation:

   Application:     {program}
   #processes:      {ranks}
   Mapping policy:  BYCORE
   Binding policy:  CORE

You can override this protection by adding the \"overload-allowed\"
option to your binding directive.";

const SRUN_FLAG: &str = "\
srun: unrecognized option '{flag}'
Try \"srun --help\" for more information";

const SRUN_BINDING: &str = "srun: error: unrecognized --cpu-bind argument \"{binding}\"";

const SRUN_SLOTS: &str =
    "srun: error: Unable to create step for job {job}: More processors requested than permitted";

const SRUN_CORES: &str = "\
srun: error: CPU binding outside of job step allocation, allocated CPUs are: 0x{mask}.
srun: error: Task launch for StepId={job}.0 failed on node {head}: Unable to satisfy cpu bind request
srun: error: Application launch failed: Unable to satisfy cpu bind request
srun: Job step aborted";

pub fn speak(page: &mut Page, launcher: LauncherWords, bad: BadRequest) {
    use LauncherWords::{Bootstrap, Hydra, Orte, Prte, Srun};
    let run = page.run;
    let (request, mpiexec) = (&run.profile.restrictions.request, run.words.mpiexec.as_ref());
    let (flag, cores) =
        (request.foreign_flag.as_deref().unwrap_or_default(), run.spec.cluster.cores.unwrap_or(0));
    let template = match (launcher, bad) {
        (Hydra, BadRequest::Flag) => mpiexec.map_or("", |words| &words.bad_flag),
        (Hydra, _) => mpiexec.map_or("", |words| &words.bad_binding),
        (Bootstrap, _) => BOOTSTRAP_FLAG,
        (Orte, BadRequest::Flag) => ORTE_FLAG,
        (Orte, BadRequest::UnknownBinding) => ORTE_BINDING,
        (Orte, BadRequest::Cores { .. }) => ORTE_CORES,
        (Orte | Prte, BadRequest::Slots { .. }) => SLOTS,
        (Prte, BadRequest::Flag) => PRTE_FLAG,
        (Prte, BadRequest::UnknownBinding) => PRTE_BINDING,
        (Prte, BadRequest::Cores { .. }) => PRTE_CORES,
        (Srun, BadRequest::Flag) => SRUN_FLAG,
        (Srun, BadRequest::UnknownBinding) => SRUN_BINDING,
        (Srun, BadRequest::Slots { .. }) => SRUN_SLOTS,
        (Srun, BadRequest::Cores { .. }) => SRUN_CORES,
        (LauncherWords::Plain, _) => "",
    };
    let (unit, remedy) =
        if launcher == Prte { ("procs", "--map-by :OVERSUBSCRIBE") } else { ("slots", "--oversubscribe") };
    let mask = ["", "1", "3", "7"][cores as usize % 4].to_owned() + &"F".repeat(cores as usize / 4);
    let fields: &Fields = &[
        ("flag", &flag),
        ("name", &flag.trim_start_matches('-')),
        ("binding", &request.unknown_binding.as_deref().unwrap_or_default()),
        ("head", &run.node_name(NodeId::HEAD)),
        ("ranks", &run.spec.job.ranks),
        ("program", &run.program()),
        ("job", &run.job_id()),
        ("src", &SOURCES),
        ("unit", &unit),
        ("remedy", &remedy),
        ("mask", &mask),
    ];
    page.accuse(Suspect::Request);
    match (launcher, bad) {
        (Orte, BadRequest::Flag) | (Hydra | Bootstrap | Srun, _) => page.text(template, fields),
        _ => block(page, template, fields),
    }
}
