"""The work itself. Nothing here imports Prefect."""
