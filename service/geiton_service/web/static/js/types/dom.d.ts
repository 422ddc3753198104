// Global types for building elements and handling keys. Only the type checker reads this file.

/** Children of an element. Numbers are excluded, because `count && h(…)` would show a stray 0. */
type Content = Node | string | false | null | undefined | Content[];

/** A tag name with optional classes, such as `p.hint`. */
type Selector<Tags> = (keyof Tags & string) | `${keyof Tags & string}.${string}`;

/** The element type of a selector: `HTMLInputElement` for `input.unseen`. */
type ElementOf<Tags, Name> = Tags[TagOf<Name> & keyof Tags];
type TagOf<Name> = Name extends `${infer Tag}.${string}` ? Tag : Name;

/** Null and undefined omit an attribute. So does false, except in ARIA attributes. */
type AttributeValue = string | number | boolean | null | undefined;

// These lists hold the attributes in use, so that a misspelt one is an error. Add to them freely.
type HtmlAttribute =
  | "autocapitalize" | "autocomplete" | "checked" | "class" | "colspan" | "dir" | "download"
  | "enterkeyhint" | "for" | "hidden" | "href" | "id" | "lang" | "list" | "max" | "maxlength" | "min"
  | "multiple" | "name" | "open" | "pattern" | "placeholder" | "required" | "rows" | "scope"
  | "selected" | "spellcheck" | "tabindex" | "title" | "type" | "value";
type SvgAttribute =
  | "d" | "height" | "points" | "text-anchor" | "transform" | "viewBox" | "width"
  | "x" | "x1" | "x2" | "y" | "y1" | "y2";
type AriaAttribute =
  | "role" | "aria-controls" | "aria-current" | "aria-expanded" | "aria-hidden"
  | "aria-keyshortcuts" | "aria-label" | "aria-labelledby" | "aria-pressed" | "aria-selected";

type Attributes<Name extends string = HtmlAttribute> = {
  [Key in Name | AriaAttribute | `data-${string}` | `--${string}`]?: AttributeValue;
} & {
  [Type in keyof HTMLElementEventMap as `on${Type}`]?: (event: HTMLElementEventMap[Type]) => void;
} & {
  /** Each class whose value is truthy is added. */
  classes?: Record<string, unknown>;
};

/** A form's values by the name of the control. */
type FormValues = Record<string, string>;

/** A callback without arguments. It may return a promise. */
type Action = () => unknown;

/** What a key does. A falsy value leaves the key unhandled. */
type KeyAction = Action | false | null | undefined;
