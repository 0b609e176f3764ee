import { RotateCcw } from "lucide-react";
import { memo, useId } from "react";
import type { Block, Param, Problem } from "../api/types";
import { setParam } from "../flow/edits";
import type { FlowNode } from "../flow/types";
import { InstallExtra } from "../shell/InstallExtra";
import { editFlow } from "../state/document";
import { useExtras } from "../state/extras";
import { Callout } from "../widgets/Callout";
import { formatLabel, formatValue } from "../widgets/format";
import { IconButton } from "../widgets/IconButton";
import { CONTROLS, isTextKind } from "./controls";
import { Inputs } from "./Inputs";
import { SharedParams, setLinkedParam } from "./SharedParams";
import { useColumns } from "./useColumns";

interface Props {
  node: FlowNode;
  block?: Block;
  problems: Problem[];
}

export const Form = memo(({ node, block, problems }: Props) => {
  const isKnown = (name: string | null) => block?.params.some((param) => param.name === name);
  const unknownParams = Object.entries(node.params ?? {}).filter(([name]) => !isKnown(name));
  const extra = useExtras(({ extras }) => extras.find(({ name }) => name === block?.extra));
  // InstallExtra replaces the problem that reports the missing extra.
  const general = problems.filter(
    ({ param, message }) => !isKnown(param) && !(extra && message === block?.unavailable),
  );
  return (
    <section className="form" aria-label="Settings">
      {block?.help.split("\n\n").map((paragraph) => (
        <p key={paragraph} className="help">
          <HelpText text={paragraph} />
        </p>
      ))}
      {extra && <InstallExtra {...extra} />}
      {general.map(({ message }) => (
        <Callout key={message} tone="warning">
          {message}
        </Callout>
      ))}
      <SharedParams node={node} />
      {block?.params.map((param) => (
        <Field
          key={param.name}
          {...{ node, block, param }}
          problem={problems.find((problem) => problem.param === param.name)?.message}
        />
      ))}
      {unknownParams.map(([name, value]) => (
        <div key={name} className="unknown-param">
          <span>
            {name}: <b>{formatValue(value)}</b>
          </span>
          <button
            type="button"
            aria-label={`Remove ${name}`}
            onClick={() => editFlow((flow) => setParam(flow, node.id, name, undefined))}
          >
            Remove
          </button>
        </div>
      ))}
      {!!block?.inputs.length && <Inputs node={node} ports={block.inputs} />}
    </section>
  );
});

/** A docstring, with what it has in backticks as code. */
const HelpText = ({ text }: { text: string }) =>
  text.split("`").map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));

function Field(props: { node: FlowNode; block: Block; param: Param; problem?: string }) {
  const { node, block, param, problem } = props;
  const id = useId();
  const upstream = useColumns(node, block, param);
  const paramValue = node.params?.[param.name];
  const Control = CONTROLS[param.kind];
  const step = isTextKind(param.kind) ? `${node.id}.${param.name}` : undefined;
  const label = formatLabel(param.name);
  const onChange = (value: unknown) =>
    editFlow((flow) => setLinkedParam(flow, node.id, param.name, value), step);
  return (
    <div className="field" data-kind={param.kind}>
      <div className="field-head">
        <label id={`${id}-label`} htmlFor={id}>
          {label}
        </label>
        {paramValue !== undefined && !param.required && (
          <IconButton
            icon={RotateCcw}
            label="Reset to default"
            aria-describedby={`${id}-label`}
            onClick={() => editFlow((flow) => setLinkedParam(flow, node.id, param.name, undefined))}
          />
        )}
      </div>
      <Control
        {...{ param, upstream, onChange }}
        value={paramValue === undefined ? param.default : paramValue}
        labelProps={{
          id,
          "aria-labelledby": `${id}-label`,
          "aria-describedby": `${id}-help`,
          "aria-invalid": !!problem,
        }}
      />
      <p id={`${id}-help`} className="help">
        {problem && <span className="problem">{problem}</span>}
        <HelpText text={param.help} />
      </p>
    </div>
  );
}
