"""From passages to a model's inputs."""
