"""GeoJSON made of rectangles, for tests of a user's own regions."""

import json

from socioscope.models.regions import load_regions


def rectangle(code, west, south, east, north, **properties):
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "id": code, "properties": properties, "geometry": geometry}


def collection(*features, **members) -> bytes:
    return json.dumps({"type": "FeatureCollection", "features": features, **members}).encode()


def regions_of(*features):
    return load_regions("mine.geojson", collection(*features))
