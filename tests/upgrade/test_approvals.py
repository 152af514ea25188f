"""The first release never decides for a panel, whose approvers and quorum it cannot see."""

from datetime import timedelta

from flowdrop_temporal.client import rpc
from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX
from flowdrop_temporal.testing import harness
from tests.support.flows import flow
from tests.support.runs import ends, eventually
from tests.upgrade.test_upgrade import failed_tasks


async def test_neither_a_released_worker_nor_its_api_pays_on_one_vote(site, remote, monkeypatch):
    refund = flow(f"""
        nodes:
          ok: {{type: approval, required: 2}}
          pay: {{type: http_request, url: '{remote.url}/pay', requiresConfirmation: require,
                 approvers: cy}}
        edges: [ok -> pay]
    """)
    options = {"client_options": {"namespace": site.namespace}, **site.settings}
    async with harness(site.address, **options) as test:
        run, flowdrop = await test.start(refund, by="clerk"), test.flowdrop
        id = (await test.waiting(run, "ok"))["id"]

    async with site.released_api() as http:
        assert (await http.post(f"/interrupts/{id}", json={"value": True})).status_code == 404
        with monkeypatch.context() as patch:
            patch.setattr(rpc, "WORKER_PATIENCE", timedelta(0))
            assert await flowdrop.answer(id, True, by="ann") is False
        async with site.worker(site.released):
            await eventually(lambda: failed_tasks(flowdrop, INTERRUPT_PREFIX + id))
        assert (await http.get("/executions")).status_code == 200
        assert (await http.post(f"/pipelines/{run.id}/rerun", json={"id": "again"})).is_success

        async with harness(site.address, **options) as test:
            refused = await ends(flowdrop.run("again"), "failed")
            assert refused.metadata["error"]["code"] == "older_release"
            await test.answer(run, "ok", True, by="bob")
            gate = (await test.waiting(run, "pay"))["id"]
            assert (await http.post(f"/interrupts/{gate}", json={"value": True})).status_code == 404
            assert remote.calls_to("/pay") == []
            await test.answer(run, "pay", True, by="cy")
            decisions = (await ends(run)).results["ok"]["decisions"]
    assert [each["by"] for each in decisions] == ["ann", "bob"]
    assert len(remote.calls_to("/pay")) == 1


async def test_the_released_client_reruns_all_but_what_it_would_strip_of_its_approvers(
    site, remote
):
    def gated(settings=""):
        return flow(f"""
            nodes:
              way: {{type: switch_gateway, expression: timed_out, branches: [rejected, timed_out]}}
              pay: {{type: http_request, url: '{remote.url}/pay', requiresConfirmation: require,
                     {settings}}}
            edges: [way.timed_out -> pay]
        """)

    options = {"client_options": {"namespace": site.namespace}, **site.settings}
    async with site.released_api() as http:

        async def rerun(run, id):
            assert (await http.post(f"/pipelines/{run.id}/rerun", json={"id": id})).is_success
            return flowdrop.run(id)

        async with harness(site.address, **options) as test:
            flowdrop = test.flowdrop
            plain = await rerun(await test.start(gated()), "plain")
            await test.answer(plain, "pay", True)
            await ends(plain)

            guarded = await test.start(gated("approvers: cy"))
            stripped = await rerun(guarded, "stripped")
            for run in (stripped, await flowdrop.rerun(stripped.id)):
                assert (await ends(run, "failed")).metadata["error"]["code"] == "older_release"

        served_by_the_release = await rerun(guarded, "released")
        async with site.worker(site.released):

            async def has_failed():
                return (await served_by_the_release.summary()).status == "failed"

            await eventually(has_failed)
    assert len(remote.calls_to("/pay")) == 1
