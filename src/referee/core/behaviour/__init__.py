"""Recording, varying and comparing calls and inputs."""
