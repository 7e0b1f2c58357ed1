//! Requests, probes, nonblocking collectives and new communicators, from Rust.

use std::time::Duration;

use rankfall::{Comm, MpiError, Outcome, Rank, Report, Request, Scenario};

use super::{broken, job, ulfm};

const A_WHILE: Duration = Duration::from_secs(10);

fn completed<F: Future<Output = Result<(), MpiError>> + 'static>(
    scenario: Scenario,
    main: fn(Rank) -> F,
) -> Report {
    let report = scenario.program(main).run(1).unwrap();
    report.assert();
    assert_eq!(report.outcome(), Outcome::Completed, "{report}");
    report
}

#[test]
fn a_loop_of_tests_ends_when_the_message_comes_however_late() {
    completed(job("mpich-4.0", 2), |rank| async move {
        let world = rank.world();
        if rank.id() == 1 {
            rank.compute(A_WHILE).await;
            world.send(0, 0, &[7u8]).await?;
            rank.compute(A_WHILE * 360).await;
            return world.send(0, 5, &[1u32, 2]).await;
        }
        let request = world.irecv::<u8>(1, 0);
        while !request.test().await? {}
        assert!((A_WHILE..A_WHILE + Duration::from_secs(1)).contains(&rank.now()));
        assert_eq!(request.wait().await?.data, [7]);
        let status = loop {
            if let Some(status) = world.try_probe(None, None).await? {
                break status;
            }
        };
        assert_eq!((status.from, status.tag, status.bytes), (1, 5, 8));
        assert_eq!(world.probe(1, None).await?, status);
        assert_eq!(world.recv::<u32>(status.from, status.tag).await?.data, [1, 2]);
        Ok(())
    });
}

#[test]
fn a_few_thousand_vain_tests_are_brief_and_endless_ones_are_a_deadlock() {
    let scenario = job("reference", 2).program(|rank| async move {
        let (request, start) = (rank.world().irecv::<u8>(1 - rank.id(), 0), rank.now());
        for _ in 0..2_000 {
            assert!(!request.test().await?);
        }
        assert!(rank.now() - start < Duration::from_millis(10));
        while !request.test().await? {}
        Ok(())
    });
    let report = scenario.run(1).unwrap();
    assert_eq!(report.outcome(), Outcome::Hung, "{report}");
    assert!(broken(&report, "no-hang").contains("MPI_Test"), "{report}");
}

#[test]
fn wait_any_gives_requests_as_they_end_and_wait_all_in_their_order() {
    completed(job("openmpi-4.1", 4), |rank| async move {
        let world = rank.world();
        if rank.id() > 0 {
            rank.compute(A_WHILE / rank.id() as u32).await;
            return Request::wait_all([0, 1].map(|tag| world.issend(0, tag, &[rank.id()]))).await.map(drop);
        }
        let from_each = |tag| (1..4).map(|from| world.irecv::<usize>(from, tag)).collect::<Vec<_>>();
        let (mut requests, later, mut order) = (from_each(0), from_each(1), Vec::new());
        while let Some((index, message)) = Request::wait_any(&mut requests).await? {
            order.push((index, message.from));
        }
        assert_eq!(order, [(2, 3), (1, 2), (0, 1)]);
        assert_eq!(
            Request::wait_all(later).await?.into_iter().flat_map(|it| it.data).collect::<Vec<_>>(),
            [1, 2, 3]
        );
        Ok(())
    });
}

#[test]
fn only_a_receive_that_has_met_no_message_is_cancelled() {
    completed(job("reference", 2), |rank| async move {
        let (world, other) = (rank.world(), 1 - rank.id());
        assert_eq!(world.irecv::<u8>(None, None).cancel().await?, None);
        world.barrier().await?;
        let (incoming, outgoing) = (world.irecv::<u8>(other, 0), world.isend(other, 0, &[9u8; 100_000]));
        world.barrier().await?;
        assert_eq!(incoming.cancel().await?.unwrap().data.len(), 100_000);
        assert_eq!(outgoing.cancel().await?, Some(()));
        Ok(())
    });
}

#[test]
fn many_collectives_run_at_once_and_end_in_any_order() {
    for (stack, ranks) in [("mpich-4.0", 1), ("intel-2021.11", 6), ("reference", 9)] {
        completed(job(stack, ranks), |rank| async move {
            let (world, me, size) = (rank.world(), rank.id(), rank.world().size());
            let all: Vec<usize> = (0..size).collect();
            let barrier = world.ibarrier();
            let mut requests: Vec<_> = (0..size).map(|root| world.ibcast(root, &vec![me; 5_000])).collect();
            requests.extend([1, 4_000].map(|length| world.iallreduce(&vec![me; length], |a, b| a + b)));
            requests.extend([
                world.iallgather(&[me]),
                world.ialltoall(&vec![me; size]),
                world.iscatter(0, &all, 1),
            ]);
            let rooted =
                [world.igather(size - 1, &[me]), world.ireduce(size - 1, &vec![me; 900], usize::max)];
            assert_eq!(world.allreduce_sum(1).await?, size);

            let mut expected: Vec<_> = (0..size).map(|root| vec![root; 5_000]).collect();
            expected.extend([1, 4_000].map(|length| vec![all.iter().sum(); length]));
            expected.extend([all.clone(), all.clone(), vec![me]]);
            while !requests.is_empty() {
                let index = rank.random() as usize % requests.len();
                assert!(requests.remove(index).wait().await? == expected.remove(index));
            }
            let at_root = [all, vec![size - 1; 900]].map(|result| (me == size - 1).then_some(result));
            assert!(Request::wait_all(rooted).await? == at_root);
            barrier.wait().await
        });
    }
}

#[test]
fn a_reduction_folds_from_the_left_in_the_order_of_the_ranks() {
    completed(job("mpich-4.0", 7), |rank| async move {
        let (world, digits) = (rank.world(), |number: usize, digit: usize| 10 * number + digit);
        for length in [1, 1_000] {
            let (mine, all) = (vec![rank.id() + 1; length], vec![1_234_567; length]);
            assert_eq!(world.reduce(4, &mine, digits).await?, (rank.id() == 4).then(|| all.clone()));
            assert_eq!(world.allreduce(&mine, digits).await?, all);
        }
        Ok(())
    });
}

#[test]
fn a_communicator_may_have_any_order_and_a_duplicate_has_messages_of_its_own() {
    completed(job("openmpi-4.1", 5), |rank| async move {
        let reversed = rank.world().split_by_key(0, -(rank.id() as i32)).await?;
        assert_eq!((reversed.members(), reversed.rank()), (&[4, 3, 2, 1, 0][..], 4 - rank.id()));
        assert_eq!(reversed.allgather(&[rank.id()]).await?, reversed.members());
        let (twin, me) = (reversed.dup().await?, reversed.rank());
        twin.send((me + 1) % 5, 0, &[true]).await?;
        let message = reversed.sendrecv((me + 1) % 5, None, 0, &[false]).await?;
        assert_eq!((message.from, message.data), ((me + 4) % 5, vec![false]));
        assert_eq!(twin.recv::<bool>(None, None).await?.data, [true]);
        Ok(())
    });
}

#[test]
fn in_an_intercommunicator_each_group_gets_the_data_of_the_other() {
    completed(job("reference", 5), |rank| async move {
        let (world, me, is_odd) = (rank.world(), rank.id(), rank.id() % 2 == 1);
        let others: Vec<usize> = (usize::from(!is_odd)..5).step_by(2).collect();
        let inter = world.split(is_odd.into()).await?.intercomm(0, &world, others[0], 9).await?;
        assert_eq!((inter.rank(), inter.remote_members()), (me / 2, Some(&others[..])));
        assert_eq!(inter.allgather(&[me]).await?, others);
        assert_eq!(inter.allreduce_sum(me).await?, others.iter().sum::<usize>());
        assert_eq!(inter.alltoall(&vec![me; others.len()]).await?, others);

        let root = [1, Comm::PROC_NULL, 1, Comm::ROOT, 1][me];
        let mut data = [me];
        inter.bcast(root, &mut data).await?;
        assert_eq!(data, [if is_odd { me } else { 3 }]);
        assert_eq!(inter.gather(root, &[me]).await?, (me == 3).then(|| vec![0, 2, 4]));
        match me {
            4 => inter.send(0, 0, &[me]).await?,
            1 => assert_eq!(inter.recv::<usize>(None, 0).await?.from, 2),
            _ => {}
        }
        assert_eq!(inter.dup().await?.merge(!is_odd).await?.members(), [1, 3, 0, 2, 4]);
        Ok(())
    });
}

#[test]
fn under_ulfm_a_test_of_a_receive_from_anyone_fails_and_leaves_it_posted() {
    completed(ulfm(3).set("fault", "[{ kind = 'kill', rank = 2, at = '5s' }]"), |rank| async move {
        let world = rank.world();
        if rank.id() > 0 {
            rank.compute(A_WHILE).await;
            return world.send(0, 0, &[1u8]).await;
        }
        let mut requests = vec![world.irecv::<u8>(None, 0)];
        assert_eq!(Request::wait_any(&mut requests).await, Err(MpiError::ProcessFailed(2)));
        assert_eq!(requests[0].test().await, Err(MpiError::ProcessFailed(2)));
        rank.compute(A_WHILE).await;
        assert_eq!(requests.remove(0).wait().await?.from, 1);
        Ok(())
    });
}

#[test]
fn survivors_get_one_answer_from_each_agreement_whoever_dies_when() {
    let scenario = ulfm(7).program(|rank| async move {
        let mut world = rank.world();
        for round in 0..4u32 {
            let answer = world.agree(rank.random() % 8 > 0).await;
            rank.record((round, answer, world.members().to_vec()));
            if answer.is_err() {
                world = world.shrink().await?;
            }
        }
        Ok(())
    });
    let alike = scenario.property("alike", |report| {
        type Answer = (u32, Result<bool, MpiError>, Vec<usize>);
        let ends: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
        let survived = |id: usize| {
            let ranges = ends["ends"]["exit 0"].as_str().unwrap_or_default().split_terminator(',');
            ranges
                .map(|range| range.split_once('-').unwrap_or((range, range)))
                .any(|(first, last)| (first.parse().unwrap()..=last.parse().unwrap()).contains(&id))
        };
        let answers: Vec<_> =
            report.records::<Answer>().into_iter().filter(|&(id, _)| survived(id)).collect();
        answers.iter().all(|(_, one)| answers.iter().all(|(_, other)| one.0 != other.0 || one == other))
    });
    alike.check().kinds(["kill"]).runs(600).assert();
}

#[test]
fn a_long_loop_of_vain_polls_with_an_end_of_its_own_is_no_deadlock() {
    completed(job("reference", 2), |rank| async move {
        let world = rank.world();
        if rank.id() == 1 {
            return world.recv::<u8>(0, 0).await.map(drop);
        }
        for _ in 0..100_000 {
            assert_eq!(world.try_probe(1, 9).await?, None);
        }
        while rank.now() < A_WHILE * 500 && world.try_probe(1, 9).await?.is_none() {}
        world.send(1, 0, &[0u8]).await
    });
}
