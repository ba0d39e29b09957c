import { ShadowgateError } from "../base/errors.ts";

/** Awaits the import of an optional peer, and says what to install if it is not there. */
export async function peer<Module>(loading: Promise<Module>, adapter: string, packages: string): Promise<Module> {
  try {
    return await loading;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new ShadowgateError("missing_dependency", `\`shadowgate/${adapter}\` needs a package that is not installed`, {
      help: `npm install ${packages}`,
      cause: error,
    });
  }
}
