"""What a person has to do on Kaggle's site."""

TOKEN_VARIABLE = "KAGGLE_API_TOKEN"
"""Kaggle's API token, or the path of a file that holds it. Otherwise `~/.kaggle/access_token` is read. A token is used
before a legacy key, and that before the sign-in of `kaggle auth login`."""
USERNAME_VARIABLE = "KAGGLE_USERNAME"
"""The account of a legacy Kaggle key."""
KEY_VARIABLE = "KAGGLE_KEY"
"""A legacy Kaggle key, with `KAGGLE_USERNAME`."""
CONFIG_DIR_VARIABLE = "KAGGLE_CONFIG_DIR"
"""The folder of `kaggle.json`, which holds a legacy key. By default it is `~/.kaggle`, or on Linux `~/.config/kaggle`
if that does not exist."""

HOW_TO_SIGN_IN = (
    f"Run `kaggle auth login`, or create a token at https://www.kaggle.com/settings/api and put it in {TOKEN_VARIABLE} "
    "or ~/.kaggle/access_token. A legacy key also works: ~/.kaggle/kaggle.json, or "
    f"{USERNAME_VARIABLE} and {KEY_VARIABLE}."
)

_DISABLED_BUTTON = ("detecting-insults-in-social-commentary", "the-icml-2013-whale-challenge-right-whale-redux")


def how_to_accept(competition_id: str) -> str:
    """The address at which a competition's rules are accepted, with advice where that is not simple."""
    page = f"https://www.kaggle.com/competitions/{competition_id}"
    if competition_id in _DISABLED_BUTTON:
        return f"{page}/rules (its button is disabled; users report that the Data tab works: {page}/data )"
    return f"{page}/rules"
