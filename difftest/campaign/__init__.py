"""A campaign shares a budget among devices and suites. `run.run_campaign` runs one."""
