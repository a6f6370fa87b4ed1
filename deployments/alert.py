"""An example automation: tell someone when a challenger is worse, or the agent fails its trust check."""

from prefect.client.orchestration import SyncPrefectClient
from prefect.events.actions import SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger
from prefect.exceptions import ObjectNotFound

from llmevalrec_core.errors import InputError

NAME = "LLMEvalRec alerts"


def register_alert(client: SyncPrefectClient, block: str) -> None:
    kind, _, name = block.partition("/")
    try:
        notifier = client.read_block_document_by_name(name, kind, include_secrets=False)
    except ObjectNotFound as error:
        raise InputError(f"--notify: there is no block {block!r}. `prefect block ls` lists their slugs.") from error
    alert = AutomationCore(
        name=NAME,
        trigger=EventTrigger(expect={"llmevalrec.verdict.worse", "llmevalrec.trust.failed"}),
        actions=[
            SendNotification(
                block_document_id=notifier.id,
                subject="LLMEvalRec, night of {{ event.payload.date }}",
                body="{{ event.payload.message }} See {{ event.payload.report }}",
            )
        ],
    )
    for earlier in client.read_automations_by_name(NAME):
        client.delete_automation(earlier.id)
    client.create_automation(alert)
