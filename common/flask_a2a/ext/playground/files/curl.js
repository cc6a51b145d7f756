// A request as a command for a POSIX shell.

// Linux refuses an argument over 128 KiB, and a character may take three bytes.
const LONGEST_ARGUMENT = 40_000;
const NEW_ID = `"$(od -An -N12 -tx1 /dev/urandom | tr -d ' \\n')"`;

// Between single quotes nothing is special, so only the quote itself needs care.
const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;
const inLines = (words) => words.join(" \\\n  ");

export function curlCommand({ url, headers, body, hasToken, newTaskId }) {
  const words = [`curl -N ${quote(url)}`];
  for (const [name, value] of Object.entries(headers))
    words.push(`-H ${quote(`${name}: ${value}`)}`);
  if (hasToken) words.push('-H "Authorization: Bearer $TOKEN"');
  if (!body) return inLines(words);
  // Sent with the same id, a message that started a task would answer that task's question.
  const pieces = newTaskId ? body.split(newTaskId) : [body];
  const data = pieces.map(quote).join(NEW_ID);
  // printf is part of the shell, so its argument has no limit.
  if (body.length > LONGEST_ARGUMENT) return inLines([`printf %s ${data} |`, ...words, "-d @-"]);
  return inLines([...words, `-d ${data}`]);
}
