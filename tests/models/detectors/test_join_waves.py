from tests.models.detectors.scenario import ScenarioBuilder


def test_join_wave_lists_all_new_accounts_in_one_alert():
    scenario = ScenarioBuilder().add_background_posts()
    users = scenario.generate_usernames(60)
    (alert,) = scenario.add_event_per_user(users, kind="join", after_s=0.5).detect_alerts()
    assert (alert.kind, alert.users) == ("join-wave", users)
    assert (alert.evidence["observed"], alert.evidence["usual"]) == (60, 0)


def test_join_wave_ignores_netsplit_but_reports_concurrent_new_accounts():
    scenario = ScenarioBuilder()
    members, new_accounts = scenario.generate_usernames(60), scenario.generate_usernames(60)
    scenario.add_event_per_user(members, "hub.test leaf.test", kind="leave", after_s=0)
    scenario.now_s += 40
    assert not scenario.add_event_per_user(members, kind="join", after_s=0.05).detect_alerts()
    (alert,) = scenario.add_event_per_user(new_accounts, kind="join", after_s=0.2).detect_alerts()
    assert alert.users == new_accounts


def test_join_wave_ignores_initial_member_list_and_reports_later_wave():
    scenario = ScenarioBuilder()
    assert not scenario.add_event_per_user(
        scenario.generate_usernames(500), kind="join", after_s=0.01
    ).detect_alerts()
    assert (
        scenario.add_background_posts(5)
        .add_event_per_user(scenario.generate_usernames(20), kind="join")
        .detect_alerts("join-wave")
    )


def test_join_wave_threshold_scales_with_baseline_join_rate():
    scenario = ScenarioBuilder()
    assert not scenario.add_event_per_user(
        scenario.generate_usernames(900), kind="join", after_s=2
    ).detect_alerts()
    assert scenario.add_event_per_user(
        scenario.generate_usernames(200), kind="join", after_s=0.1
    ).detect_alerts("join-wave")
