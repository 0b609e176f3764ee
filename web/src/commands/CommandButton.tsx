import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";
import { catchAndToast } from "../state/toasts";
import { IconButton } from "../widgets/IconButton";
import { formatKeys } from "../widgets/Keys";
import type { MenuItem } from "../widgets/Menu";

/** The props that make any button run a command, and name its shortcut. */
export const getCommandProps = ({ label, keys, run }: MenuItem) => ({
  title: `${label} (${formatKeys(keys?.[0] ?? "")})`,
  onClick: () => catchAndToast(run),
});

type Props = Omit<ComponentProps<"button">, "command"> & { icon: LucideIcon; command: MenuItem };

export function CommandButton({ command, ...rest }: Props) {
  return <IconButton label={command.label} {...getCommandProps(command)} {...rest} />;
}
