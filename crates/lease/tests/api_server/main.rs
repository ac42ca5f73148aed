//! The lock against a real API server. tests/cluster runs this.

mod rig;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use futures::future::{join_all, select_all};
use k8s_openapi::jiff::SignedDuration;
use rig::{DURATION, Rig};
use tokio::time::{Instant, sleep, timeout};

const SKEW: SignedDuration = SignedDuration::from_mins(5);

async fn soon<T>(work: impl Future<Output = T>) -> T {
    timeout(DURATION * 10, work).await.expect("it to happen")
}

#[tokio::test]
async fn of_twenty_contenders_for_an_expired_lease_one_wins_each_round() {
    let rig = Rig::with_dead_holder(-SKEW).await;
    let (began, held) = (Instant::now(), AtomicBool::new(false));
    let contend = async |identity: String| {
        let guard = rig.contender(&identity).acquire().await.unwrap();
        assert!(began.elapsed() >= DURATION, "an old renewTime alone must not expire a holder");
        assert!(!held.swap(true, SeqCst), "two holders at once");
        assert_eq!(rig.holder().await, Some(identity));
        held.store(false, SeqCst);
        guard.release().await;
    };
    soon(join_all((0..20).map(|number| contend(format!("pod-{number}"))))).await;
    assert_eq!(rig.holder().await, None);
}

#[tokio::test]
async fn a_dead_holder_whose_clock_ran_ahead_still_expires() {
    let rig = Rig::with_dead_holder(SKEW).await;
    let lock = rig.contender("impatient");
    // A caller that keeps giving up must not restart the count.
    let _guard = soon(async {
        loop {
            if let Ok(acquired) = timeout(DURATION / 3, lock.acquire()).await {
                break acquired.unwrap();
            }
        }
    })
    .await;
    assert_eq!(rig.holder().await.as_deref(), Some("impatient"));
}

#[tokio::test]
async fn a_renewing_holder_whose_clock_is_behind_is_not_displaced() {
    let rig = Rig::with_dead_holder(-SKEW).await;
    let lock = rig.contender("rival");
    let renew = async {
        for _ in 0..12 {
            sleep(DURATION / 6).await;
            rig.renew(-SKEW).await;
        }
    };
    tokio::select! {
        _ = lock.acquire() => panic!("the rival stopped waiting"),
        () = renew => {}
    }
}

#[tokio::test]
async fn a_guard_renews_until_it_is_dropped() {
    let rig = Rig::with_free_lease().await;
    let (guard, rival) = (rig.contender("holder").acquire().await.unwrap(), rig.contender("rival"));
    assert!(timeout(DURATION * 2, rival.acquire()).await.is_err(), "the rival stopped waiting");
    assert!(timeout(Duration::ZERO, guard.lost()).await.is_err());
    drop(guard);
    soon(async { while rig.holder().await.is_some() {} }).await;
}

#[tokio::test]
async fn a_holder_cut_off_from_the_api_server_knows_before_it_is_replaced() {
    let rig = Rig::with_free_lease().await;
    let ((lock, cut), rival) = (rig.contender_on_a_wire("holder").await, rig.contender("rival"));
    let guard = lock.acquire().await.unwrap();
    cut.cancel();
    let _taken = soon(rival.acquire()).await.unwrap();
    timeout(Duration::ZERO, guard.lost()).await.expect("the old holder to have given up");
    guard.release().await;
    assert!(soon(lock.acquire()).await.is_err());
    assert_eq!(rig.holder().await.as_deref(), Some("rival"));
}

#[tokio::test]
async fn a_lease_deleted_while_held_is_lost_and_then_waited_for() {
    let rig = Rig::with_free_lease().await;
    let (guard, waiter) = (rig.contender("holder").acquire().await.unwrap(), rig.contender("waiter"));
    let recreate = async {
        rig.delete().await;
        guard.lost().await;
        rig.create(None).await;
    };
    let (taken, ()) = soon(async { tokio::join!(waiter.acquire(), recreate) }).await;
    guard.release().await;
    assert!(taken.is_ok());
    assert_eq!(rig.holder().await.as_deref(), Some("waiter"));
}

#[tokio::test]
async fn an_uncontended_turn_costs_two_requests() {
    let rig = Rig::with_free_lease().await;
    let lock = rig.contender("alone");
    lock.acquire().await.unwrap().release().await;
    rig.requests.store(0, SeqCst);
    for _ in 0..5 {
        lock.acquire().await.unwrap().release().await;
    }
    assert_eq!(rig.requests.load(SeqCst), 10);
}

#[tokio::test]
async fn a_waiter_watches_and_does_not_poll() {
    let rig = Rig::with_dead_holder(-SKEW).await;
    rig.requests.store(0, SeqCst);
    let _guard = soon(rig.contender("patient").acquire()).await.unwrap();
    assert_eq!(rig.requests.load(SeqCst), 3, "a read, a watch and a swap");
}

#[tokio::test]
async fn no_cancellation_strands_the_lease() {
    let rig = Rig::with_free_lease().await;
    let (lock, mut random) = (rig.contender("fickle"), fastrand::Rng::with_seed(7));
    for _ in 0..40 {
        drop(timeout(Duration::from_micros(random.u64(..80_000)), lock.acquire()).await);
        // A stranded Lease would bear this name for ever, as nobody else contends.
        soon(async { while rig.holder().await.is_some() {} }).await;
    }
}

#[tokio::test]
async fn greedy_contenders_starve_nobody() {
    let rig = Rig::with_free_lease().await;
    let turns: [AtomicUsize; 8] = Default::default();
    let contend = async |number: usize| {
        let lock = rig.contender(&format!("pod-{number}"));
        while turns.iter().any(|count| count.load(SeqCst) < 5) {
            let guard = lock.acquire().await.unwrap();
            turns[number].fetch_add(1, SeqCst);
            guard.release().await;
        }
    };
    soon(join_all((0..turns.len()).map(contend))).await;
    let mean = turns.iter().map(|count| count.load(SeqCst)).sum::<usize>() / turns.len();
    assert!(mean <= 25, "somebody got under a fifth of the mean: {turns:?}");
}

#[tokio::test]
async fn an_election_makes_its_lease_and_hands_over() {
    let rig = Rig::new().await;
    let candidates = [rig.candidate("0"), rig.candidate("1")];
    let (term, leader, mut others) = soon(select_all(candidates.iter().map(|it| Box::pin(it.elect())))).await;
    assert_eq!(rig.holder().await, Some(leader.to_string()));
    term.release().await;
    let _next = soon(others.remove(0)).await;
    assert_eq!(rig.holder().await, Some((1 - leader).to_string()));
}
