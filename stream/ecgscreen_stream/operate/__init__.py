"""An operator's commands: doctor, trace, rejects, backup and restore."""
