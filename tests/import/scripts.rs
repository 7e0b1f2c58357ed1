//! Batch scripts.

use serde_json::json;

use super::{import, import_files, with_samples};

#[test]
fn the_size_comes_from_the_directives_and_the_launch_line() {
    for (script, nodes, per_node, ranks) in [
        ("#SBATCH -N4\n#SBATCH -n 32\nsrun ./a", 4, 8, None),
        ("#SBATCH --nodes=2-8 --ntasks-per-node=3\nsrun ./a -N 9", 2, 3, None),
        ("#SBATCH -N 4\n#SBATCH -n 10\nsrun ./a", 4, 3, Some(10)),
        ("#SBATCH -N 2\n##SBATCH -N 9\ncd .\n#SBATCH -N 7\nsrun ./a", 2, 1, None),
        ("#SBATCH -N 4\nEACH=6\nmpirun -np $((SLURM_NNODES * EACH)) ./a", 4, 6, None),
        ("#SBATCH -N 4\nsrun hostname\ntime mpirun --map-by ppr:5:node ./a", 4, 5, None),
        ("#SBATCH -N 2\nmpiexec -n 1 ./a : -n 7 ./b", 2, 4, None),
        ("#PBS -l nodes=3:ppn=8,walltime=1:00:00\nmpirun ./a", 3, 8, None),
        ("#PBS -l select=2:mpiprocs=4+1:mpiprocs=4\nmpirun ./a", 3, 4, None),
        ("#PBS -l select=2\naprun -n 16 -N 8 -d 2 ./a", 2, 8, None),
        ("mpirun -hosts a1,b1 -ppn 2 ./a", 2, 2, None),
    ] {
        let scenario = import(script).scenario;
        let size = json!([
            scenario["cluster"]["nodes"],
            scenario["job"]["ranks_per_node"],
            scenario["job"]["ranks"]
        ]);
        assert_eq!(size, json!([nodes, per_node, ranks]), "{script}");
    }
}

#[test]
fn times_are_read_as_each_scheduler_reads_them() {
    for (directive, limit) in [
        ("#SBATCH -t 90", "90m"),
        ("#SBATCH -t 2:30", "150s"),
        ("#SBATCH --time=1-12", "36h"),
        ("#SBATCH --time 1-00:30:00", "1470m"),
        ("#PBS -l walltime=90", "90s"),
    ] {
        assert_eq!(import(directive).scenario["time_limit"], limit);
    }
}

#[test]
fn only_the_stacks_variables_are_kept_and_as_the_ranks_get_them() {
    let script = "#SBATCH -N 2\nKIND=tcp\nexport FI_PROVIDER=\"${KIND}\" TOKEN=hunter2\nexport UCX_TLS=rc\nunset UCX_TLS\n\
                  FI_LOG_LEVEL=warn\nI_MPI_DEBUG=5 srun ./a\nexport FI_PROVIDER=verbs";
    let imported = import(script);
    assert_eq!(imported.scenario["job"]["env"], json!({ "FI_PROVIDER": "tcp", "I_MPI_DEBUG": "5" }));
    assert_eq!(imported.scenario["job"]["launcher"], "srun");
    assert!(imported.warnings.contains("TOKEN") && !imported.warnings.contains("hunter2"));
}

#[test]
fn the_stack_is_the_nearest_to_what_the_script_loads() {
    for (line, stack) in [
        ("module load mpi/OpenMPI/4.1.5-GCC-12.3.0", "openmpi-4.1"),
        ("ml gcc/12 intel-mpi/2021.7", "intel-2021.5"),
        ("module load mpich", "mpich-4.0"),
        ("export I_MPI_DEBUG=1", "intel-2021.11"),
    ] {
        assert_eq!(import(format!("{line}\nmpirun -n 2 ./a")).scenario["job"]["stack"], stack);
    }
}

#[test]
fn a_partition_chooses_the_hosts_and_their_memory() {
    let sandbox = with_samples();
    sandbox.write("large.sh", "#SBATCH -p large -n 16\nsrun ./a");
    let cluster = &import_files(&sandbox, "large.sh slurm.conf").scenario["cluster"];
    assert_eq!(
        json!([cluster["nodes"], cluster["hosts"], cluster["memory"]]),
        json!([2, "big[1-2],c[01-04]", "64000MiB"])
    );
}

#[test]
fn a_variable_is_left_out_only_for_hardware_that_the_scenario_lacks() {
    for (variables, kept, warning) in [
        (
            "FI_PROVIDER=psm2 FI_TCP_IFACE=ib0",
            json!({ "FI_PROVIDER": "psm2", "FI_TCP_IFACE": "ib0" }),
            "psm2, which is not modelled",
        ),
        (
            "OMPI_MCA_pml=cm OMPI_MCA_btl_tcp_if_include=198.51.100.0/24",
            json!(null),
            "ignored `OMPI_MCA_pml=cm`",
        ),
        ("OMPI_MCA_btl=self", json!({ "OMPI_MCA_btl": "self" }), "fails as imported (no-transport)"),
    ] {
        let imported = import(format!("#SBATCH -N 8\nexport {variables}\nmpirun ./a"));
        assert_eq!(imported.scenario["job"]["env"], kept);
        assert!(imported.warnings.contains(warning), "{}", imported.warnings);
    }
}

#[test]
fn a_script_is_never_run() {
    let sandbox = with_samples();
    sandbox.write(
        "job.sh",
        "#SBATCH -N 2\ntouch ran\nexport FI_PROVIDER=$(touch ran)\nmpirun -n `touch ran` ./a",
    );
    assert!(
        import_files(&sandbox, "job.sh").warnings.contains("ignored FI_PROVIDER: only running the script")
    );
    assert!(!sandbox.path("ran").exists());
}
