import { Component, type ReactNode } from "react";
import { Callout } from "./Callout";

/** Shows a render error, such as from a malformed panel, instead of unmounting the page. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  render() {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <Callout tone="error">
        This could not be shown. The browser's console has the details.
      </Callout>
    );
  }
}
