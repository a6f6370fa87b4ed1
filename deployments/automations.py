"""The automations that go with the deployments."""

from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import StateType
from prefect.events.actions import ChangeFlowRunState, SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectNotFound

from llmevalrec_core.errors import InputError

SILENCE = timedelta(minutes=10)
"""A live run sends a heartbeat every three minutes."""


def register_alert(client: SyncPrefectClient, block: str) -> None:
    """Tells someone when a challenger is worse, or the agent fails its trust check."""
    kind, _, name = block.partition("/")
    try:
        notifier = client.read_block_document_by_name(name, kind, include_secrets=False)
    except ObjectNotFound as error:
        raise InputError(f"--notify: there is no block {block!r}. `prefect block ls` lists their slugs.") from error
    alert = AutomationCore(
        name="LLMEvalRec alerts",
        trigger=EventTrigger(expect={"llmevalrec.verdict.worse", "llmevalrec.trust.failed"}),
        actions=[
            SendNotification(
                block_document_id=notifier.id,
                subject="LLMEvalRec, night of {{ event.payload.date }}",
                body="{{ event.payload.message }} See {{ event.payload.link }}",
            )
        ],
    )
    _replace(client, alert)


def register_crash_detection(client: SyncPrefectClient, name: str, deployments: Iterable[UUID]) -> None:
    """Prefect itself leaves a run whose worker died Running for ever."""
    silence = EventTrigger(
        after={"prefect.flow-run.heartbeat"},
        expect={"prefect.flow-run.*"},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.id": [f"prefect.deployment.{own}" for own in deployments]},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=SILENCE,
    )
    cause = "Its worker went silent. Run it again to go on."
    crash = ChangeFlowRunState(name="Crashed", state=StateType.CRASHED, message=cause, force=False)
    _replace(client, AutomationCore(name=f"LLMEvalRec lost runs ({name})", trigger=silence, actions=[crash]))


def _replace(client: SyncPrefectClient, automation: AutomationCore) -> None:
    for earlier in client.read_automations_by_name(automation.name):
        client.delete_automation(earlier.id)
    client.create_automation(automation)
