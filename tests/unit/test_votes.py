"""Whose vote counts, and when votes decide."""

import pytest

from flowdrop_temporal.jobs.votes import Panel, Tally, Vote, Voter

SIGNED_IN = Voter("https://idp.test#17", "Dana", ["finance"], "Dana@corp.test")


def tally_of(*voters, **panel):
    tally = Tally.opened(Panel(**panel), at=100)
    for voter in voters:
        assert tally.count(Vote("id", 100, True, voter, "api"))
    return tally


@pytest.mark.parametrize(
    ("approvers", "voter", "is_asked"),
    [
        ([], Voter(), True),
        (["group:finance"], SIGNED_IN, True),
        (["dana@CORP.test"], SIGNED_IN, True),
        (["https://idp.test#17"], SIGNED_IN, True),
        (["Dana"], SIGNED_IN, False),  # anyone can choose a display name
        (["finance"], SIGNED_IN, False),
        (["group:finance"], Voter("group:finance"), False),
        (["group:finance"], Voter(groups=["finance"]), False),
    ],
)
def test_who_is_asked(approvers, voter, is_asked):
    refusal = tally_of(approvers=approvers).refusal(voter, 100)
    assert refusal == (None if is_asked else "NOT_ASSIGNED")


@pytest.mark.parametrize(
    ("first", "second", "is_repeat"),
    [
        (Voter(), Voter(), True),
        (SIGNED_IN, Voter(SIGNED_IN.identity, "Renamed"), True),
        (SIGNED_IN, Voter("dana@corp.test"), True),
        (Voter("dana@corp.test"), SIGNED_IN, True),
        (Voter("ann"), Voter("Ann "), True),
        (Voter("ann@corp.test"), Voter("Ann@Corp.test"), True),
        (SIGNED_IN, Voter("https://idp.test#18", email="dana@corp.test"), True),
        (SIGNED_IN, Voter("https://idp.test#18", "Dana"), False),
        (Voter("https://idp.test#aB"), Voter("https://idp.test#Ab"), False),
        (Voter(), Voter("ann"), False),
    ],
)
def test_a_person_counts_once(first, second, is_repeat):
    refusal = tally_of(first, required=2).refusal(second, 100)
    assert refusal == ("ALREADY_ANSWERED" if is_repeat else None)


@pytest.mark.parametrize("launcher", [SIGNED_IN.identity, "dana@corp.test"])
def test_a_launcher_cannot_vote(launcher):
    assert tally_of(barred=[launcher]).refusal(SIGNED_IN, 100) == "SELF_APPROVAL"


def test_a_launcher_cannot_vote_in_another_case():
    assert tally_of(barred=["carl"]).refusal(Voter("Carl"), 100) == "SELF_APPROVAL"


def test_escalation_goes_by_the_time_of_the_vote():
    tally = tally_of(approvers=["ann"], escalate_after=60, escalate_to=["group:finance"])
    assert [tally.refusal(SIGNED_IN, at) for at in (159, 160)] == ["NOT_ASSIGNED", None]
    assert tally.refusal(Voter("ann"), 160) is None


def test_one_no_decides():
    tally = tally_of(Voter("ann"), required=3)
    assert not tally.is_decided
    assert tally.count(Vote("no", 101, False, Voter("bob"), "api"))
    assert tally.refusal(Voter("cy"), 102) == "INTERRUPT_NOT_PENDING"


def test_a_decision_has_an_identity_only_if_the_name_is_not_one():
    shown = [
        each.shown() for each in tally_of(Voter("ann", "ann"), SIGNED_IN, required=2).decisions()
    ]
    assert list(shown[0]) == ["by", "via", "approved", "comment", "time"]
    assert (shown[1]["by"], shown[1]["identity"]) == ("Dana", SIGNED_IN.identity)
