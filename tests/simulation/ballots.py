"""The votes on one run's approvals, counted by the real tally and checked by books of their own."""

from flowdrop_temporal.jobs.verdicts import News
from flowdrop_temporal.jobs.votes import Tally, Vote, Voter
from tests.simulation.promises import require

ASKED, LAUNCHER, STRANGER = ["ann", "bob", "cy"], "dee", "eve"
PEOPLE = [*ASKED, LAUNCHER, STRANGER]


class Ballots:
    def __init__(self):
        self._tallies = {}

    def cast(self, waiting, name, value, time):
        """The news for the run, if the vote counts."""
        tally = self._tallies.setdefault(waiting.id, Tally(waiting.panel))
        if not tally.count(vote := Vote(f"vote-{time}", time, value, Voter(name, name), "api")):
            return None
        names = [each.voter.name for each in tally.votes]
        require(name in ASKED, "only those who are asked vote, and no launcher", names)
        require(len(set(names)) == len(names), "a person votes once", names)
        is_needed = len(names) <= waiting.panel.required and all(k.value for k in tally.votes[:-1])
        require(is_needed, "no vote counts after the deciding one", tally)
        return News(waiting.id, "voted", decision=vote.decision())

    def is_decided(self, id):
        return id in self._tallies and self._tallies[id].is_decided

    def decisions(self, id):
        return self._tallies[id].decisions() if id in self._tallies else []
