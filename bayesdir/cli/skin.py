"""`bayesdir skin`: train a skin model, and find skin in an image."""

import argparse
from pathlib import Path
from typing import Any

from bayesdir.cli import outputs, parsing, printing
from bayesdir.errors import DataError

_TRAIN_EXAMPLES = """
bayesdir skin train pixels.csv --save skin.json
bayesdir skin train photos --masks masks --recall 0.9 --save skin.json
"""
_DETECT_EXAMPLE = "bayesdir skin detect skin.json photo.jpg --mask mask.png --overlay overlay.png"


def register(subparsers: parsing.Subparsers) -> None:
    """Add the subcommand and its two steps."""
    parser: parsing.Parser = parsing.add_command(
        subparsers,
        "skin",
        lambda args: parser.print_help(),
        "train a model of skin colour, and find skin in images",
        _TRAIN_EXAMPLES + _DETECT_EXAMPLE,
    )
    steps = parser.add_subparsers(title="steps", metavar="STEP")

    training = parsing.add_command(steps, "train", train, "fit a skin model", _TRAIN_EXAMPLES)
    add = training.add_argument
    add(
        "source",
        metavar="PIXELS",
        help="a table with columns R, G, B and perhaps label; with --masks, an image or a folder",
    )
    add("--save", required=True, metavar="JSON", help="where to write the model")
    add("--masks", metavar="PATH", help="a mask, or a folder of masks named like the images")
    add("--skin-label", default="1", metavar="L", help="the label of skin rows (default: 1)")
    add("--k", type=parsing.whole_number(1), default=8, help="components (default: 8)")
    add("--recall", type=float, default=0.95, metavar="R", help="skin to pass (default: 0.95)")
    parsing.add_seed(training)
    parsing.add_json(training)

    detection = parsing.add_command(steps, "detect", detect, "find skin", _DETECT_EXAMPLE)
    add = detection.add_argument
    add("model", metavar="MODEL", help="a file from `bayesdir skin train`")
    add("image", metavar="IMAGE")
    add("--mask", metavar="PNG", help="write the skin as white on black")
    add("--overlay", metavar="PNG", help="write the image with its skin tinted")
    rule = detection.add_mutually_exclusive_group().add_argument
    rule(
        "--region-share",
        type=float,
        default=0.75,
        metavar="S",
        help="a region is skin if more than this share of it passes (default: 0.75)",
    )
    rule("--no-regions", action="store_true", help="judge each pixel alone")
    parsing.add_json(detection)


def train(args: argparse.Namespace) -> None:
    """Fit and save a model, and say how it does on any pixels labelled as not skin."""
    from bayesdir.applications import masked_pixels, read_pixels, train_skin
    from bayesdir.applications.pictures import files_in

    inputs = [args.source, args.masks]
    for folder in [path for path in inputs if path and Path(path).is_dir()]:
        inputs += [str(path) for path in files_in(folder).values() if path.suffix != ".json"]
    outputs.check_outputs({"--save": args.save}, inputs)
    skin: Any
    others: Any = ()
    if args.masks is not None:
        skin = masked_pixels(args.source, args.masks)
    elif Path(args.source).is_dir() or args.source.lower().endswith((".png", ".jpg", ".jpeg")):
        raise DataError("Images need --masks, to say which of their pixels are skin.")
    else:
        pixels, is_skin = read_pixels(args.source, args.skin_label)
        skin, others = pixels[is_skin], pixels[~is_skin]
    model = train_skin(skin, args.k, recall=args.recall, seed=args.seed)
    model.save(args.save)
    false_positives = model.predict(others).mean() if len(others) else None
    if args.json:
        printing.print_json(model.to_dict() | {"false_positive_rate": false_positives})
        return
    printing.say(repr(model))
    if false_positives is not None:
        printing.say(f"\n{false_positives:.2%} of the {len(others):,} other pixels pass as skin.")


def detect(args: argparse.Namespace) -> None:
    """Find the skin in one image, and write its mask and overlay."""
    from bayesdir.applications import SkinModel, write_image
    from bayesdir.applications.pictures import check_image_name

    written = {"--mask": args.mask, "--overlay": args.overlay}
    outputs.check_outputs(written, [args.model, args.image])
    for path in written.values():
        check_image_name(path)
    share = None if args.no_regions else args.region_share
    found = SkinModel.load(args.model).detect(args.image, share)
    if args.mask:
        write_image(args.mask, found.mask)
    if args.overlay:
        write_image(args.overlay, found.overlay())
    if args.json:
        height, width = found.mask.shape
        shares = {"skin_share": found.mask.mean(), "pixel_share": found.pixel_mask.mean()}
        printing.print_json({"height": height, "width": width, **shares})
    else:
        printing.say(repr(found))
