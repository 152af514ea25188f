// What models were used for, in words.

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function tokensInWords({ model_calls, input_tokens = 0, output_tokens = 0 }) {
  const tokens = `${counted(input_tokens, "token")} in, ${output_tokens.toLocaleString()} out`;
  return model_calls ? `${counted(model_calls, "model call")}, ${tokens}` : tokens;
}
