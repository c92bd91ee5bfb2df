//! Rate limits.

use super::rig::*;

#[test]
fn starts_keep_to_the_overall_rate() {
    let (mut rig, _) = Rig::with(Config { spacing: Some(ms(100)), ..keyed() }, "abcd");
    let times: Vec<_> = rig.run(secs(1), healthy).iter().map(|one| one.at).collect();
    assert_eq!(times, [0, 100, 200, 300].map(ms));
}

#[test]
fn an_idle_spell_earns_no_burst() {
    let (mut rig, p) = Rig::with(Config { spacing: Some(ms(100)), ..keyed() }, "a");
    rig.run(secs(10), healthy);
    rig.feed(p, 1, "bcd");
    assert_eq!(succeeded(&rig.run(ms(50), healthy)), [1]);
}

#[test]
fn partitions_take_turns_under_a_rate() {
    for count in 2..5 {
        let mut rig = Rig::new(Config { spacing: Some(ms(100)), ..keyed() });
        let partitions: Vec<_> = (0..count).map(|_| rig.partition("abcdefghij")).collect();
        let turns: Vec<_> = rig.run(secs(1), healthy).iter().map(|one| one.epoch).collect();
        assert_eq!(turns[..count * 2], partitions.repeat(2));
    }
}

#[test]
fn a_rate_per_key_delays_only_that_key() {
    for order in [Order::Key, Order::None] {
        let (mut rig, _) = Rig::with(Config { key_spacing: Some(ms(100)), order, ..keyed() }, "aaab");
        let times: Vec<_> = rig.run(secs(1), healthy).iter().map(|one| (one.offset, one.at)).collect();
        assert_eq!(times, [(0, ms(0)), (3, ms(0)), (1, ms(100)), (2, ms(200))]);
    }
}
