"""Point clouds and meshes, seen along the three axes and in perspective."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LightSource
from matplotlib.figure import Figure

from prostseg_utils.figures.canvas import COLOURS, canvas, caption, legend
from prostseg_utils.shape.fits import Ellipsoid

AXES = ("x, to the left (mm)", "y, to the back (mm)", "z, to the head (mm)")


@dataclass(frozen=True)
class Scene:
    """Named (n, 3) point sets, and named polylines: (lines, points, 3)."""

    points: Mapping[str, np.ndarray] = field(default_factory=dict)
    lines: Mapping[str, np.ndarray] = field(default_factory=dict)


def ellipsoid_rings(ellipsoid: Ellipsoid) -> np.ndarray:
    """Its three principal ellipses, as polylines for a `Scene`."""
    angles = np.linspace(0, 2 * np.pi, 90)
    circle = np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])
    return ellipsoid.centre_mm + ellipsoid.radii_mm * np.stack([np.roll(circle, i, axis=1) for i in range(3)])


def three_views(title: str, scenes: Mapping[str, Scene], reach_mm: float = 0) -> Figure:
    """One row a scene, projected on the x–y, x–z and y–z planes, all at one scale and at least ± `reach_mm` wide."""
    figure, axes = canvas(title, len(scenes), 3, (3.6, 3.3))
    every_mm = np.vstack([a.reshape(-1, 3) for s in scenes.values() for a in (*s.points.values(), *s.lines.values())])
    low_mm, high_mm = np.nanmin(every_mm, axis=0), np.nanmax(every_mm, axis=0)
    limits_mm = (low_mm + high_mm)[:, None] / 2 + np.array([-1, 1]) * max(0.53 * max(high_mm - low_mm), reach_mm)
    names = dict.fromkeys(name for scene in scenes.values() for name in (*scene.points, *scene.lines))
    colours = dict(zip(names, COLOURS, strict=False))
    for (scene_name, scene), row in zip(scenes.items(), axes, strict=True):
        for plane, view in zip(([0, 1], [0, 2], [1, 2]), row, strict=True):
            for name, points_mm in scene.points.items():
                size = 40 if len(points_mm) < 10 else 3
                view.scatter(*points_mm[:, plane].T, s=size, color=colours[name], label=name, linewidths=0)
            for name, lines_mm in scene.lines.items():
                view.add_collection(
                    LineCollection(list(lines_mm[..., plane]), color=colours[name], label=name, linewidths=0.9)
                )
            view.set(xlabel=AXES[plane[0]], ylabel=AXES[plane[1]], aspect="equal")
            view.set(xlim=limits_mm[plane[0]], ylim=limits_mm[plane[1]])
        row[0].yaxis.set_inverted(True)
        caption(row[1], scene_name)
    legend(figure, axes)
    return figure


def perspective(title: str, clouds_mm: Mapping[str, np.ndarray]) -> Figure:
    figure, axes = canvas(title, 1, 1, (7, 5.2), subplot_kw={"projection": "3d"})
    for (name, points_mm), colour in zip(clouds_mm.items(), COLOURS, strict=False):
        axes[0, 0].scatter(*points_mm.T, s=6, color=colour, label=name, linewidths=0)
    axes[0, 0].set(xlabel=AXES[0], ylabel=AXES[1], zlabel=AXES[2])
    axes[0, 0].set_box_aspect(np.ptp(np.vstack(list(clouds_mm.values())), axis=0), zoom=0.9)
    legend(figure, axes)
    return figure


def polar_angles(title: str, centred_mm: np.ndarray) -> Figure:
    """The points from below, coloured by their angle in the x–y plane."""
    figure, axes = canvas(title, 1, 1, (7, 4.2))
    (x_mm, y_mm, _), view = centred_mm.T, axes[0, 0]
    dots = view.scatter(x_mm, y_mm, c=np.arctan2(y_mm, x_mm), s=9, cmap="viridis", vmin=-np.pi, vmax=np.pi)
    bar = figure.colorbar(dots, label="atan2(y, x), in radians")
    bar.set_ticks(np.linspace(-np.pi, np.pi, 5).tolist(), labels=["−π", "−π/2", "0", "π/2", "π"])
    view.plot([x_mm.min(), 0], [0, 0], "--", color=COLOURS[4], label="the jump from π to −π")
    view.set(xlabel=AXES[0], ylabel=AXES[1], aspect="equal")
    view.yaxis.set_inverted(True)
    legend(figure, axes)
    return figure


def outlines_2d(
    title: str, panels: Mapping[str, Mapping[str, np.ndarray]], picture: np.ndarray | None = None
) -> Figure:
    """In each panel, named sets of closed outlines, (outlines, points, 2) in pixels, over `picture` if there is one."""
    figure, axes = canvas(title, 1, len(panels), (3.2, 3.6), sharex=True, sharey=True)
    colours = dict(zip(dict.fromkeys(name for panel in panels.values() for name in panel), COLOURS, strict=False))
    for (panel_name, panel), view in zip(panels.items(), axes[0], strict=True):
        if picture is not None:
            view.imshow(picture, cmap="gray")
        for name, outlines in panel.items():
            closed = np.concatenate([outlines, outlines[:, :1]], axis=1)
            view.plot(*closed.T, ".-", color=colours[name], label=name, linewidth=1, markersize=4)
        view.set(xlabel="pixels", aspect="equal")
        view.yaxis.set_inverted(True)
        caption(view, panel_name)
    legend(figure, axes)
    return figure


def meshes(title: str, surfaces: Mapping[str, Any]) -> Figure:
    """Shaded triangle meshes side by side, at one scale."""
    figure, axes = canvas(title, 1, len(surfaces), (3.8, 3.6), subplot_kw={"projection": "3d"})
    vertices_mm = np.vstack([mesh.vertices for mesh in surfaces.values()])
    limits_mm = np.stack([vertices_mm.min(axis=0), vertices_mm.max(axis=0)], axis=1)
    for (name, mesh), view in zip(surfaces.items(), axes[0], strict=True):
        # An alpha shape's faces wind either way; shading needs them all to face outwards.
        inward = ((mesh.triangles_center - mesh.vertices.mean(axis=0)) * mesh.face_normals).sum(axis=1) < 0
        faces = np.where(inward[:, None], mesh.faces[:, ::-1], mesh.faces)
        if len(faces):
            view.plot_trisurf(
                *mesh.vertices.T, triangles=faces, color=COLOURS[0], lightsource=LightSource(150, 40), antialiased=False
            )
        view.set(
            xlim=limits_mm[0], ylim=limits_mm[1], zlim=limits_mm[2], xlabel="x (mm)", ylabel="y (mm)", zlabel="z (mm)"
        )
        view.set_box_aspect(np.ptp(limits_mm, axis=1), zoom=0.8)
        view.locator_params(nbins=3)
        caption(view, name)
    return figure
