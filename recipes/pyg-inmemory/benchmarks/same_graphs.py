"""Check that two data sets hold the same labelled graphs, such as MUTAG.mat and MUTAG.zip.

    python benchmarks/same_graphs.py MUTAG.mat MUTAG.zip

They may order graphs and nodes differently, and give the node categories other numbers.
Categories are paired by how often they occur.
"""

import sys
from pathlib import Path

import click
import networkx as nx

from pyg_inmemory import Settings
from pyg_inmemory.sources import open_graphs


def networks(path: Path) -> list[nx.DiGraph]:
    dataset = open_graphs(path, Settings()).dataset
    rank = dataset.x.sum(dim=0).argsort().argsort()
    found = []
    for graph in dataset:
        network = nx.DiGraph(label=int(graph.y), nodes=graph.num_nodes, edges=graph.num_edges)
        kinds = rank[graph.x.argmax(dim=1)].tolist()
        network.add_nodes_from((node, {"kind": kind}) for node, kind in enumerate(kinds))
        network.add_edges_from(graph.edge_index.T.tolist())
        found.append(network)
    return found


def same(one: nx.DiGraph, other: nx.DiGraph) -> bool:
    return one.graph == other.graph and nx.vf2pp_is_isomorphic(one, other, node_label="kind")


@click.command(help=__doc__)
@click.argument("paths", nargs=2, type=click.Path(exists=True, path_type=Path))
def main(paths: tuple[Path, Path]) -> None:
    first, unmatched = map(networks, paths)
    count = len(unmatched)
    for network in first:
        if twin := next((other for other in unmatched if same(network, other)), None):
            unmatched.remove(twin)
    print(f"{len(first)} and {count} graphs; {count - len(unmatched)} pair off as isomorphic")
    sys.exit(0 if len(first) == count and not unmatched else 1)


if __name__ == "__main__":
    main()
