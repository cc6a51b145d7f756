// A request as a command for a POSIX shell.

// Linux refuses an argument over 128 KiB, and a character may take three bytes.
const LONGEST_ARGUMENT = 40_000;

// Between single quotes nothing is special, so only the quote itself needs care.
const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

export function curlCommand({ url, headers, body, hasToken }) {
  const words = [`curl -N ${quote(url)}`];
  for (const [name, value] of Object.entries(headers))
    words.push(`-H ${quote(`${name}: ${value}`)}`);
  if (hasToken) words.push('-H "Authorization: Bearer $TOKEN"');
  if (body?.length > LONGEST_ARGUMENT) words.push(`-d @- <<'JSON'\n${body}\nJSON`);
  else if (body) words.push(`-d ${quote(body)}`);
  return words.join(" \\\n  ");
}
