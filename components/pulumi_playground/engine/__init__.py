"""Binds the handover to Pulumi's resources and their order."""
