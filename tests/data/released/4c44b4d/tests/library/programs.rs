//! Ranks that run a user's async Rust.

use std::time::Duration;

use rankfall::{MpiError, Outcome, Rank, Report, Scenario};

use super::{broken, job, ulfm};

const STACKS: [&str; 5] = ["reference", "openmpi-5.0", "mpich-4.0", "intel-2019.0", "intel-2021.11"];
const A_WHILE: Duration = Duration::from_secs(10);

fn completes(report: &Report) {
    report.assert();
    assert_eq!(report.outcome(), Outcome::Completed, "{report}");
}

fn run<F: Future<Output = Result<(), MpiError>> + 'static>(
    scenario: Scenario,
    main: fn(Rank) -> F,
) -> Report {
    scenario.program(main).run(1).unwrap()
}

fn killed(rank: usize) -> Scenario {
    ulfm(3).set("fault", format!("[{{ kind = 'kill', rank = {rank}, at = '5s' }}]"))
}

#[test]
fn messages_hold_their_data_at_every_size_on_every_stack() {
    for (stack, length) in
        STACKS.into_iter().flat_map(|stack| [0, 1, 3_000, 200_000].map(|length| (stack, length)))
    {
        let data = move |from: usize| (from..from + length).collect::<Vec<_>>();
        let scenario = job(stack, 2).set("job.ranks_per_node", 2).program(move |rank| async move {
            let (world, me) = (rank.world(), rank.id());
            let (next, last) = ((me + 1) % 4, (me + 3) % 4);
            assert_eq!(world.sendrecv(next, last, 1, &data(me)).await?.data, data(last));
            let (incoming, outgoing) = (world.irecv::<usize>(None, None), world.isend(last, 2, &data(me)));
            outgoing.wait().await?;
            let message = incoming.wait().await?;
            assert_eq!((message.from, message.tag, message.data), (next, 2, data(next)));
            world.barrier().await?;
            match me {
                0 => world.ssend(3, 3, &data(7)).await?,
                3 => assert_eq!(world.recv::<usize>(0, 3).await?.data, data(7)),
                _ => {}
            }
            Ok(())
        });
        completes(&scenario.run(1).unwrap());
    }
}

#[test]
fn collectives_give_the_right_values_at_every_size_and_root() {
    for (ranks, length) in
        [1, 2, 3, 5, 8, 9].into_iter().flat_map(|ranks| [0, 1, 5_000].map(|length| (ranks, length)))
    {
        let scenario = job("mpich-4.0", ranks).program(move |rank| async move {
            let (world, me) = (rank.world(), rank.id());
            let each = |item: &dyn Fn(usize) -> usize| {
                (0..ranks).flat_map(|it| vec![item(it); length]).collect::<Vec<_>>()
            };
            rank.compute(Duration::from_micros(rank.random() % 1_000)).await;
            for root in [0, ranks - 1] {
                let mut data = vec![me; length];
                let sum = world.reduce(root, &data, |a, b| a + b).await?;
                assert_eq!(sum, (me == root).then(|| vec![(0..ranks).sum(); length]));
                assert_eq!(world.gather(root, &data).await?, (me == root).then(|| each(&|it| it)));
                let mut share = vec![0; length];
                world.scatter(root, &each(&|it| it + me), &mut share).await?;
                assert_eq!(share, vec![me + root; length]);
                world.bcast(root, &mut data).await?;
                assert_eq!(data, vec![root; length]);
            }
            assert_eq!(world.allreduce(&vec![me; length], usize::max).await?, vec![ranks - 1; length]);
            assert_eq!(world.allgather(&vec![me; length]).await?, each(&|it| it));
            assert_eq!(world.alltoall(&each(&|to| 10 * me + to)).await?, each(&|from| 10 * from + me));
            let half = world.split(me as u32 % 2).await?;
            assert_eq!(half.members(), (me % 2..ranks).step_by(2).collect::<Vec<_>>());
            assert_eq!((half.rank(), half.allreduce_sum(me).await?), (me / 2, half.members().iter().sum()));
            Ok(())
        });
        completes(&scenario.run(1).unwrap());
    }
}

#[test]
fn a_wait_is_for_its_own_request_alone() {
    completes(&run(job("reference", 2), |rank| async move {
        let world = rank.world();
        if rank.id() == 0 {
            let late: Vec<_> = (0..100).map(|tag| world.irecv::<u32>(1, tag)).collect();
            world.irecv::<u32>(1, 100).wait().await?;
            assert!(rank.now() < A_WHILE && !world.iprobe(1, 101, Duration::from_secs(1)).await?);
            for (tag, request) in late.into_iter().enumerate().rev() {
                assert_eq!(request.wait().await?.data, [tag as u32]);
            }
            assert!(rank.now() > A_WHILE && world.iprobe(1, 101, A_WHILE).await?);
            return world.recv::<()>(1, 101).await.map(drop);
        }
        world.send(0, 100, &[0u32]).await?;
        rank.compute(A_WHILE).await;
        for tag in 0..100 {
            world.send(0, tag, &[tag]).await?;
        }
        world.send::<()>(0, 101, &[]).await
    }));
}

#[test]
fn a_dead_peer_fails_only_the_calls_that_need_it() {
    let report = run(killed(1), |rank| async move {
        let world = rank.world();
        let (from_dead, from_living) = (world.irecv::<u8>(1, 0), world.irecv::<u8>(2 - rank.id(), 0));
        assert_eq!(from_dead.wait().await, Err(MpiError::ProcessFailed(1)));
        world.send(2 - rank.id(), 0, &[7u8]).await?;
        assert_eq!(from_living.wait().await?.data, [7]);
        assert_eq!(world.isend(1, 0, &[0u8]).wait().await, Err(MpiError::ProcessFailed(1)));
        assert_eq!(world.agree(true).await, Err(MpiError::ProcessFailed(1)));
        world.revoke();
        assert_eq!(world.barrier().await, Err(MpiError::Revoked));
        let world = world.shrink().await?;
        assert_eq!(world.send(2, 0, &[0]).await, Err(MpiError::InvalidRank));
        assert_eq!((world.agree(true).await?, world.agree(rank.id() == 0).await?), (true, false));
        rank.record((world.rank(), world.members().to_vec()));
        Ok(())
    });
    completes(&report);
    let mut records = report.records::<(usize, Vec<usize>)>();
    records.sort();
    assert_eq!(records, [(0, &(0, vec![0, 2])), (2, &(1, vec![0, 2]))]);
}

#[test]
fn an_error_is_fatal_or_returned_as_the_job_says() {
    let main = |rank: Rank| async move {
        rank.record(rank.world().send(9, 0, &[0]).await);
        rank.world().bcast(9, &mut [0]).await
    };
    let fatal = run(job("openmpi-5.0", 1), main);
    assert!(fatal.log().concat().contains("MPI_ERR_RANK") && fatal.records::<()>().is_empty(), "{fatal}");
    let returned = run(job("openmpi-5.0", 1).set("job.errors", "return"), main);
    assert_eq!(returned.records(), [(0, &Err::<(), _>(MpiError::InvalidRank))]);
    assert_eq!((returned.outcome(), returned.exit()), (Outcome::Aborted, Some(1)));
}

#[test]
fn a_rank_may_abort_or_run_out_of_memory() {
    assert_eq!(run(job("mpich-4.0", 1), |rank| async move { rank.abort(42).await }).exit(), Some(42));
    let greedy = run(job("mpich-4.0", 1).set("cluster.memory", "1GiB"), |rank| async move {
        rank.allocate(2 << 30).await;
        Ok(())
    });
    assert_eq!(greedy.cause(), Some("oom-kill"));
}

#[test]
fn a_panic_is_told_with_its_rank_and_line() {
    let line = line!() + 2;
    let report = run(job("reference", 3), |rank| async move {
        assert_ne!(rank.id(), 2, "the last rank");
        rank.world().barrier().await
    });
    let how = broken(&report, "no-panic");
    assert!(
        how.starts_with(&format!("Rank 2 panicked at {}:{line}:", file!())) && how.contains("the last rank"),
        "{how}"
    );
    assert_eq!(report.outcome(), Outcome::Aborted);
    assert!(report.to_string().contains("no-panic") && report.to_json().contains("the last rank"));
}

#[test]
fn a_misuse_is_told_in_the_terms_of_the_call() {
    let told = |case: u32| {
        let scenario = job("reference", 2).program(move |rank| async move {
            let (world, me) = (rank.world(), rank.id());
            match (case, me) {
                (0, 0) => world.send(1, 0, &[1.0]).await?,
                (0, _) => drop(world.recv::<u8>(0, 0).await?),
                (1, _) => world.bcast(0, &mut vec![0; me + 1]).await?,
                (2, 0) => drop(world.alltoall(&[0; 3]).await?),
                (3, 0) => world.revoke(),
                (4, 0) => world.send(1, u32::MAX, &[0]).await?,
                (5, 0) => std::future::pending().await,
                _ => {}
            }
            Ok(())
        });
        broken(&scenario.run(1).unwrap(), "no-panic")
    };
    snapshot!("misuses", (0..6).map(told).collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_deadlock_or_an_endless_retry_breaks_no_hang() {
    let deadlock =
        run(
            job("reference", 2),
            |rank| async move { rank.world().recv::<u8>(1 - rank.id(), 0).await.map(drop) },
        );
    assert!(broken(&deadlock, "no-hang").contains("Rank 0 waits in MPI_Recv for rank 1"));
    let retry = run(killed(2), |rank| async move {
        rank.compute(A_WHILE).await;
        while rank.world().barrier().await.is_err() {}
        Ok(())
    });
    assert_eq!(retry.outcome(), Outcome::Hung);
    assert!(
        broken(&retry, "no-hang")
            .contains("retries for ever: its last 10,000 calls failed, as rank 2 has failed")
    );
}

#[test]
fn records_are_those_of_the_run_itself() {
    struct Farewell(Rank);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.record("dropped");
            panic!("unfinished");
        }
    }
    // The hang makes a check run the job again, without its fault.
    let lost = job("mpich-4.0", 2).set("fault", "[{ kind = 'node-down', node = 'n2', at = '5s' }]");
    let report = run(lost, |rank| async move {
        let farewell = Farewell(rank.clone());
        rank.record("started");
        rank.compute(A_WHILE).await;
        rank.world().barrier().await?;
        rank.record("finished");
        std::mem::forget(farewell);
        Ok(())
    });
    assert_eq!(
        report.records::<&str>().into_iter().map(|(_, text)| *text).collect::<Vec<_>>(),
        ["started"; 2]
    );
    assert!(report.violations().iter().all(|&(property, _)| property != "no-panic"));
}

#[test]
fn the_seed_alone_decides_a_run() {
    let scenario = job("reference", 2).program(|rank| async move {
        rank.record([rank.random(), rank.random()]);
        rank.world().barrier().await
    });
    let drawn = |seed| {
        let report = scenario.run(seed).unwrap();
        (
            report.digest(),
            report.records::<[u64; 2]>().into_iter().flat_map(|(_, pair)| *pair).collect::<Vec<_>>(),
        )
    };
    assert_eq!(drawn(1), drawn(1));
    assert_eq!(
        [drawn(1).1, drawn(2).1].concat().into_iter().collect::<std::collections::BTreeSet<_>>().len(),
        8
    );
}

/// Exchanges that overlap, with messages of every protocol, and a recovery after any error.
async fn exchange_and_recover(rank: Rank) -> Result<(), MpiError> {
    let (mut world, mut round) = (rank.world(), 0);
    while round < 3 {
        let (me, size, length) = (world.rank(), world.size(), [1, 20_000, 300_000][round]);
        let peers = [(me + 1) % size, (me + size - 1) % size];
        let incoming = [0, 1].map(|side| world.irecv::<u8>(peers[side], side as u32));
        let outgoing = [0, 1].map(|side| world.isend(peers[1 - side], side as u32, &vec![me as u8; length]));
        let exchange = async {
            for (request, peer) in incoming.into_iter().zip(peers) {
                assert!(request.wait().await?.data == vec![peer as u8; length]);
            }
            for request in outgoing {
                request.wait().await?;
            }
            assert_eq!(world.allgather(&[rank.id()]).await?, world.members());
            Ok::<_, MpiError>(())
        };
        let is_done = match exchange.await {
            // No shrink mends a connection that cannot be made.
            Err(MpiError::Other) => return Err(MpiError::Other),
            result => result.inspect_err(|_| world.revoke()).is_ok(),
        };
        match world.agree(is_done).await {
            Ok(true) => round += 1,
            _ => world = world.shrink().await?,
        }
    }
    Ok(())
}

#[test]
fn data_stays_right_under_every_fault() {
    let scenario = ulfm(3).set("job.ranks_per_node", 2).program(exchange_and_recover);
    scenario.check().runs(200).assert();
    let weak =
        ["no-hang", "no-silent-failure", "survives-transients", "falls-back", "names-the-cause", "cleans-up"];
    let real = scenario.set("job.stack", "openmpi-5.0").check().runs(200);
    weak.into_iter().fold(real, rankfall::Check::allow).assert();
}
