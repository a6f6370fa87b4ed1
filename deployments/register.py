"""Registers the deployments with a Prefect server."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.schedules import Cron
from prefect.settings import get_current_settings
from prefect.workers.process import ProcessWorker

from deployments.automations import register_alert, register_crash_detection
from deployments.forms import form_schema
from deployments.plans import Plan, read_plans
from deployments.rules import SECRET, TEMPORARY_FOLDER, Rule, check, no_shared_disk
from llmevalrec_core.errors import InputError
from llmevalrec_core.report.serving import SERVED
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.housekeeping import DeploySettings
from llmevalrec_core.settings.nights import above_dates
from llmevalrec_core.store import is_remote
from tasks.failures import naming_refusals

TAG = "llmevalrec"
ON, OFF = "llmevalrec", "llmevalrec-off"
"""The slug of our schedule says whether the config wants it on. So it can be told from one that a person paused."""


def register(settings: DeploySettings, config: Mapping[str, Any]) -> dict[str, Any]:
    """Checks everything first. Registering again keeps what was set in the UI."""
    check(config, SECRET)
    plans = read_plans()
    if unknown := settings.cron.keys() - {plan.name for plan in plans}:
        raise InputError(f"--cron: there is no flow {min(unknown)!r}.")
    if not get_current_settings().api.url:
        raise InputError("Deployments need a server that stays up. Set PREFECT_API_URL; docs/production.md says how.")
    with naming_refusals(), get_client(sync_client=True) as client:
        pool_type = _pool_type(client, settings.pool)
        deployments = [Deployment(client, settings, config, plan, pool_type in (None, "process")) for plan in plans]
        prepared = [own.prepared() for own in deployments]
        _check_secrets(client, settings)
        if settings.notify:
            register_alert(client, settings.notify)
        with suppress(ObjectAlreadyExists):  # A worker that is starting makes it too.
            template = ProcessWorker.get_default_base_job_template()
            if not pool_type:
                client.create_work_pool(WorkPoolCreate(name=settings.pool, type="process", base_job_template=template))
        registered: dict[str, Any] = {}
        for own, options in zip(deployments, prepared, strict=True):
            identity = client.create_deployment(client.create_flow(own.plan.flow), **options)
            active = (each.schedule for each in options["schedules"] if each.active and each.slug in (ON, OFF))
            cron = next((schedule.cron for schedule in active), None)
            name = f"{own.plan.name}/{options['name']}"
            registered[name] = {"id": str(identity), "cron": cron, "needs": own.plan.needs(config)}
        register_crash_detection(client, settings.deployment or "default", [own["id"] for own in registered.values()])
    return {"pool": settings.pool, "deployments": registered}


@dataclass(frozen=True)
class Deployment:
    client: SyncPrefectClient
    settings: DeploySettings
    config: Mapping[str, Any]
    plan: Plan
    shares_disk: bool

    def prepared(self) -> dict[str, Any]:
        """The arguments that create it."""
        earlier, flow = self._earlier, self.plan.flow
        if self._lasting:
            check(self._folders, self._lasting)
        kept = earlier.model_dump(include={"concurrency_options"}) if earlier else {}
        if earlier and earlier.global_concurrency_limit:
            kept["concurrency_limit"] = earlier.global_concurrency_limit.limit
        if earlier and earlier.work_pool_name == self.settings.pool:
            kept["work_queue_name"] = earlier.work_queue_name
        return kept | {
            "name": earlier.name if earlier else self.settings.deployment or self.plan.name,
            "description": flow.description,
            "entrypoint": f"llmevalrec_core.entrypoints.{self.plan.name}",
            "parameters": self.plan.defaults(self.config),
            "parameter_openapi_schema": form_schema(flow, self._lasting),
            "enforce_parameter_schema": True,
            "schedules": self._schedules(),
            "tags": sorted({TAG, *(earlier.tags if earlier else [])}),
            "work_pool_name": self.settings.pool,
            "job_variables": self._job_variables,
            "pull_steps": [],
        }

    def _schedules(self) -> list[DeploymentScheduleCreate]:
        plan, needs = self.plan, self.plan.needs(self.config)
        found = sorted(self._earlier.schedules if self._earlier else [], key=lambda own: own.slug not in (ON, OFF))
        others = [
            DeploymentScheduleCreate(**own.model_dump(include={*DeploymentScheduleCreate.model_fields}))
            for own in found
        ]
        if (cron := self.settings.cron.get(plan.name, plan.cron)) is None:
            return others
        earlier = others.pop(0) if others else None
        if not cron:
            return others
        is_wanted = (plan.name in self.settings.cron or plan.settings.items() <= self.config.items()) and not needs
        is_active = earlier.active if earlier and (earlier.slug != OFF) == is_wanted else is_wanted
        try:
            zone = self.config.get("timezone", "UTC")
            own = Cron(cron, timezone=zone, active=is_active, slug=ON if is_wanted else OFF)
        except ValueError as error:
            raise InputError(f"--cron: {error}") from error
        return [DeploymentScheduleCreate.from_schedule(own), *others]

    @cached_property
    def _earlier(self) -> DeploymentResponse | None:
        """A set that is called `default` keeps that name, for a second one would run each night twice."""
        for name in [self.settings.deployment] if self.settings.deployment else [self.plan.name, "default"]:
            with suppress(ObjectNotFound):
                found = self.client.read_deployment_by_name(f"{self.plan.name}/{name}")
                if name != "default" or TAG in found.tags:
                    return found
        return None

    @cached_property
    def _folders(self) -> dict[str, str]:
        return {name: self.config.get(name, getattr(RunSettings(), name)) for name in ("store", "out")}

    @cached_property
    def _lasting(self) -> Rule | None:
        """The rule that keeps the store and the results from being lost with the run."""
        if not self.shares_disk:
            return no_shared_disk(self._job_variables.get("working_dir"))
        return None if self._job_variables.get("working_dir") else TEMPORARY_FOLDER

    @cached_property
    def _job_variables(self) -> dict[str, Any]:
        variables = dict(self._earlier.job_variables if self._earlier else {})
        # The worker reads each Secret block as a run starts, so the deployment holds only its name.
        env = {name: f"{{{{ prefect.blocks.secret.{block} }}}}" for name, block in self.settings.secrets.items()}
        if self.settings.report_url:
            env[SERVED] = f"{above_dates(self._folders['out'])}={self.settings.report_url}"
        if self.settings.working_dir:
            variables["working_dir"] = self.settings.working_dir
        elif self.shares_disk and not all(map(is_remote, self._folders.values())):
            variables.setdefault("working_dir", str(Path.cwd()))
        return variables | {"env": (variables.get("env") or {}) | env}


def _pool_type(client: SyncPrefectClient, name: str) -> str | None:
    with suppress(ObjectNotFound):
        return client.read_work_pool(name).type
    return None


def _check_secrets(client: SyncPrefectClient, settings: DeploySettings) -> None:
    for variable, block in settings.secrets.items():
        try:
            client.read_block_document_by_name(block, "secret", include_secrets=False)
        except ObjectNotFound as error:
            # Not quoted, for it may be the secret itself.
            raise InputError(f"--secrets: {variable} must name a Secret block, and there is no such block.") from error
