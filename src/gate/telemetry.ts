import { type Attributes, type Span, SpanStatusCode, trace } from "@opentelemetry/api";
import { ShadowgateError } from "../base/errors.ts";

/**
 * Runs `body` in an OpenTelemetry span, which does nothing until the application sets up a provider. Spans carry
 * names, ids and verdicts, and never arguments, results or error messages.
 */
export function inSpan<T>(name: string, attributes: Attributes, body: (span: Span) => Promise<T>): Promise<T> {
  return trace.getTracer("shadowgate").startActiveSpan(name, { attributes }, async (span) => {
    try {
      return await body(span);
    } catch (error) {
      span.setAttribute("error.type", error instanceof ShadowgateError ? error.code : "error");
      span.setStatus({ code: SpanStatusCode.ERROR });
      throw error;
    } finally {
      span.end();
    }
  });
}
