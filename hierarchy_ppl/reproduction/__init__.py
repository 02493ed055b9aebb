"""The published studies, rerun: people, the published model and our result, side by side."""

from hierarchy_ppl.reproduction.run import Reproduction, published_study, reproduce

__all__ = ["Reproduction", "published_study", "reproduce"]
