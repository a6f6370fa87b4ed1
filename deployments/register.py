"""Registers the deployments with a Prefect server."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound, PrefectHTTPStatusError
from prefect.schedules import Cron, Schedule
from prefect.settings import get_current_settings
from prefect.workers.process import ProcessWorker

from deployments.alert import register_alert
from deployments.forms import form_schema
from deployments.plans import Plan, read_plans, refuse_secrets
from llmevalrec_core.errors import InputError, LLMEvalRecError
from llmevalrec_core.settings.housekeeping import DeploySettings
from llmevalrec_core.store import is_remote


def register(settings: DeploySettings, config: Mapping[str, Any]) -> dict[str, Any]:
    """Checks everything first. Registering again updates what is there."""
    refuse_secrets(config)
    plans = read_plans()
    if unknown := settings.cron.keys() - {plan.name for plan in plans}:
        raise InputError(f"--cron: there is no flow {min(unknown)!r}.")
    planned = [(plan, plan.needs(config), _schedule(plan, settings, config)) for plan in plans]
    with _client() as client:
        variables = _job_variables(client, settings, config)
        if settings.notify:
            register_alert(client, settings.notify)
        with suppress(ObjectAlreadyExists):
            template = ProcessWorker.get_default_base_job_template()
            client.create_work_pool(WorkPoolCreate(name=settings.pool, type="process", base_job_template=template))
        registered = {}
        for plan, needs, schedule in planned:
            name = f"{plan.name}/{settings.deployment}"
            try:
                identity = client.create_deployment(
                    client.create_flow(plan.flow),
                    settings.deployment,
                    description=plan.flow.description,
                    entrypoint=f"deployments.forms.{plan.name}",
                    parameters=plan.defaults(config),
                    parameter_openapi_schema=form_schema(plan.flow),
                    enforce_parameter_schema=True,
                    schedules=[DeploymentScheduleCreate.from_schedule(schedule)] if schedule else [],
                    tags=["llmevalrec"],
                    work_pool_name=settings.pool,
                    job_variables=variables,
                    pull_steps=[],
                )
            except PrefectHTTPStatusError as error:
                raise InputError(f"The server refuses {name}: {error.response.text}") from error
            cron = schedule.cron if schedule and schedule.active else None
            registered[name] = {"id": str(identity), "cron": cron, "needs": needs}
    return {"pool": settings.pool, "deployments": registered}


def _schedule(plan: Plan, settings: DeploySettings, config: Mapping[str, Any]) -> Schedule | None:
    if not (cron := settings.cron.get(plan.name, plan.cron)):
        return None
    is_wanted = plan.name in settings.cron or plan.settings.items() <= config.items()
    try:
        return Cron(cron, timezone=config.get("timezone", "UTC"), active=is_wanted and not plan.needs(config))
    except ValueError as error:
        raise InputError(f"--cron: {error}") from error


def _client() -> SyncPrefectClient:
    if not (url := get_current_settings().api.url):
        raise InputError("Deployments need a server that stays up. Set PREFECT_API_URL; docs/production.md says how.")
    try:
        with get_client(sync_client=True) as probe:
            probe.read_work_pools(limit=1)
    except Exception as error:  # Its HTTP library's errors and its own share no type.
        raise LLMEvalRecError(f"Cannot use the Prefect server at {url}: {str(error).splitlines()[0]}") from error
    return get_client(sync_client=True)


def _job_variables(client: SyncPrefectClient, settings: DeploySettings, config: Mapping[str, Any]) -> dict[str, Any]:
    """The worker reads each Secret block as a run starts, so the deployment holds only its name."""
    for variable, block in settings.secrets.items():
        try:
            client.read_block_document_by_name(block, "secret", include_secrets=False)
        except ObjectNotFound as error:
            # Not quoted, for it may be the secret itself.
            raise InputError(f"--secrets: {variable} must name a Secret block, and there is no such block.") from error
    env = {variable: f"{{{{ prefect.blocks.secret.{block} }}}}" for variable, block in settings.secrets.items()}
    # Without a folder, a worker runs in a temporary one, and a store in it would be lost with its paid replies.
    on_s3 = all(is_remote(config.get(name, "")) for name in ("store", "out"))
    folder = settings.working_dir or (None if on_s3 else str(Path.cwd()))
    return {"env": env} | ({"working_dir": folder} if folder else {})
