import { Moon, Sun } from "lucide-react";
import { switchTheme, useTheme } from "../state/preferences";
import { IconButton } from "../widgets/IconButton";

export function ThemeButton() {
  const dark = useTheme() === "dark";
  return (
    <IconButton
      icon={dark ? Sun : Moon}
      label={dark ? "Light theme" : "Dark theme"}
      onClick={switchTheme}
    />
  );
}
