# The deployments of `referee serve`, for process workers. Copy this file, fill in `parameters`, and register it:
#
#   prefect --no-prompt deploy --prefect-file prefect.yaml --all
#
# Every worker needs Referee installed, and whatever the config's commands and its proposer need.
name: referee

# Referee is installed on the worker, so there is no code to pull. A run stays in the empty folder that the worker
# made for it, where Prefect finds nobody's .env.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

definitions:
  parameters: &parameters
    # A git URL with no password or token in it; each worker's git supplies those.
    repo: "{{ $REFEREE_REPO }}"
    # A path inside the repository, or an absolute one on the workers.
    config: referee.yaml
  work_pool: &work_pool
    name: referee
    job_variables:
      env:
        DO_NOT_TRACK: "1"
        PREFECT_SERVER_ANALYTICS_ENABLED: "false"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
        PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
        # What Referee keeps out of the config's commands, besides all that begins with PREFECT_.
        REFEREE_OWN_VARIABLES: DO_NOT_TRACK

deployments:
  - name: nightly
    description: A series every night. Runs never overlap, and missed nights do not pile up.
    entrypoint: referee.flows.optimize.optimize
    parameters: *parameters
    work_pool: *work_pool
    schedules:
      - cron: 0 2 * * *
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW

  - name: manual
    description: A series on request. What you fill in overrides the config.
    entrypoint: referee.flows.optimize.optimize
    parameters: *parameters
    work_pool: *work_pool

  - name: ci
    description: A series on a ref. With `require`, no gain or a missed target fails the run.
    entrypoint: referee.flows.optimize.optimize
    parameters: *parameters
    work_pool: *work_pool

  - name: rerun
    description: "Verifies a series again, on fresh runs: the one named, or the latest."
    entrypoint: referee.flows.verify.verify
    parameters: *parameters
    work_pool: *work_pool
