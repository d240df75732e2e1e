"""Stand-ins for what needs containers. Each reacts to a watch and writes only what its real counterpart would."""
