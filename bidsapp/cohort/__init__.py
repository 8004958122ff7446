"""Survival and agreement statistics: tables in, tables out."""
