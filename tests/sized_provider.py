"""Ray's provider of nodes on one machine, which by itself refuses a node type that states its memory."""

from functools import partial
from unittest.mock import patch

from ray._private import parameter
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider


class SizedProvider(FakeMultiNodeProvider):
    def _create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        others = dict(resources)
        with self.lock, patch.object(parameter, "RayParams", partial(parameter.RayParams, memory=others.pop("memory"))):
            super()._create_node_with_resources_and_labels(node_config, tags, count, others, labels)
