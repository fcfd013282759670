"""Prints an image, scaled down, as JSON. It runs in the sandbox, so that the host decodes no file of the agent's."""

import base64
import io
import json
import sys

from PIL import Image, ImageOps

_MAX_PNG_BYTES = 300_000


def shrink(path: str, side: int) -> dict:
    image: Image.Image = Image.open(path)
    size = image.size
    mode = image.mode
    if mode.startswith(("I", "F")):  # A plain conversion would clip 16-bit and floating-point values to white.
        image = image.convert("F")
        low, high = image.getextrema()
        image = image.point(lambda value: (value - low) * (255 / (high - low or 1)))  # type: ignore[operator]
    elif mode in ("1", "P"):  # These would be scaled by dropping pixels.
        image = image.convert("RGBA")
    image.thumbnail((side, side))
    image = ImageOps.exif_transpose(image).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    for kind in ("png", "jpeg"):  # PNG keeps a plot's text sharp, and is too large for a photograph.
        encoded = io.BytesIO()
        image.save(encoded, kind)
        if encoded.tell() <= _MAX_PNG_BYTES:
            break
    url = f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return {"url": url, "size": size, "mode": mode, "shown": image.size}


if __name__ == "__main__":
    print(json.dumps(shrink(**json.loads(sys.argv[1]))))
