// Requests as curl commands for a POSIX shell.

import { getRouteUrl } from "./api.js";
import { getApiKey } from "./api-key.js";

// Linux limits one argument to 128 kB. printf is a shell builtin, so the limit does not apply to it.
const MAX_ARGUMENT_LENGTH = 100_000;
const PLACEHOLDER = "\0";

const quoteShell = (text) => (/^[\w./:=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function formatCurl(route, ...options) {
  const authorization = getApiKey() ? ['-H "Authorization: Bearer $LEVY_API_KEY"'] : [];
  return [`curl -sS ${quoteShell(getRouteUrl(route))}`, ...authorization, ...options].join(" \\\n  ");
}

const formatJsonCurl = (route, argument) => formatCurl(route, "-H 'Content-Type: application/json'", `-d ${argument}`);

/** Return the command that posts `body` as JSON. */
export function formatJsonCommand(route, body) {
  const argument = quoteShell(JSON.stringify(body));
  return argument.length > MAX_ARGUMENT_LENGTH
    ? `printf %s ${argument} |\n${formatJsonCurl(route, "@-")}`
    : formatJsonCurl(route, argument);
}

/** Return a shell loop that posts `makeBody(value)` for each of `values`. */
export function formatLoopCommand(route, values, makeBody) {
  const argument = JSON.stringify(makeBody(PLACEHOLDER))
    .split(JSON.stringify(PLACEHOLDER))
    .map(quoteShell)
    .join('"$n"');
  return `for n in ${values.join(" ")}; do\n${formatJsonCurl(route, argument)}\necho; done`;
}

/** Return the command that posts the FormData `form`. */
export function formatFormCommand(route, form) {
  // -F interprets @, < and ;. Text therefore uses --form-string, and a file name uses curl's double quotes.
  const formatOption = ([name, value]) =>
    value instanceof File
      ? `-F ${quoteShell(`${name}=@"./${value.name.replace(/["\\]/g, "\\$&")}"`)}`
      : `--form-string ${quoteShell(`${name}=${value}`)}`;
  return formatCurl(route, ...[...form].map(formatOption));
}
