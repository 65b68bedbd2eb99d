"""Bundles that no training run would write, with checksums that hold."""

from sepnet._bundle import copy_bundle, new_bundle


def write_bundle(where, manifest, files):
    copy_bundle(new_bundle(manifest, files), where)
