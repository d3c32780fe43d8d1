package ingestgc.lab;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** Lays out a block of PL/pgSQL. A statement that does not fit its line is broken at its outermost joints first. */
final class SqlLayout {
    private static final int WIDTH = 120;
    private static final String INDENT = "  ";

    /** Two literals in a row are one only if a line ends between them. */
    private static final char LINE_END = '\n';

    private static final Pattern CLAUSE = Pattern.compile(" (?=(?<!distinct |delete |select )from |(?<!with"
            + " )(select|where|returning|set|into|insert|values|on conflict|left join|union( all)?) |(?<!left"
            + " )join )(?<!insert )");

    private static final Pattern COMMA = Pattern.compile("(?<=,) |\n");
    private static final Pattern OR = Pattern.compile(" (?=or )");
    private static final Pattern AND = Pattern.compile(" (?=and )");
    private static final Pattern WHEN = Pattern.compile(" (?=when |else )");
    private static final Pattern THEN = Pattern.compile(" (?=then )");

    private final StringBuilder out = new StringBuilder();

    private SqlLayout() {}

    static String of(String block) {
        SqlLayout layout = new SqlLayout();
        int depth = 0;
        String statement = "";
        for (String line : block.replaceAll("\\n *\\n *\\n", "\n\n")
                .lines()
                .map(String::strip)
                .toList()) {
            if (statement.isEmpty() && (line.isEmpty() || line.startsWith("--"))) {
                layout.comment(line, INDENT.repeat(depth));
                continue;
            }
            statement = (statement + (statement.endsWith("'") && line.startsWith("'") ? LINE_END : ' ') + line).strip();
            if (statement.matches("(?s).*;|(if|when) .* then|for .* loop|begin|declare|exception|do .*")) {
                boolean afterDeclarations = statement.equals("begin") && layout.isInDeclarations();
                depth -= afterDeclarations || statement.matches("(?s)end\\b.*|exception|when .*") ? 1 : 0;
                layout.add(statement.replace("( ", "(").replace(" )", ")"), INDENT.repeat(depth));
                depth += statement.endsWith(";") || statement.startsWith("do ") ? 0 : 1;
                statement = "";
            }
        }
        return layout.out.append(statement).append('\n').toString();
    }

    private boolean isInDeclarations() {
        return out.lastIndexOf("declare\n") > out.lastIndexOf("begin\n");
    }

    private void comment(String line, String indent) {
        out.append((indent + line).stripTrailing()).append('\n');
    }

    private static boolean fits(String text, String indent) {
        return indent.length() + text.length() <= WIDTH && text.indexOf(LINE_END) < 0;
    }

    private void add(String text, String indent) {
        if (fits(text, indent)) {
            out.append(indent).append(text).append('\n');
            return;
        }
        List<String> clauses = split(text, CLAUSE);
        if (clauses.size() > 1) {
            clauses.forEach(clause -> add(clause, indent));
            return;
        }
        for (Pattern joint :
                text.matches("(?s)(\\w+ := )?case .*") ? List.of(COMMA, WHEN) : List.of(COMMA, OR, AND, WHEN, THEN)) {
            List<String> parts = split(text, joint);
            if (parts.size() > 1) {
                fill(parts, indent, joint.equals(COMMA));
                return;
            }
        }
        open(text, indent);
    }

    /** Items of a list share lines. */
    private void fill(List<String> parts, String firstIndent, boolean list) {
        String indent = firstIndent;
        String line = parts.get(0);
        for (String part : parts.subList(1, parts.size())) {
            if (list && line.endsWith(",") && fits(line + " " + part, indent)) {
                line += " " + part;
            } else {
                add(line, indent);
                indent = firstIndent + INDENT + INDENT;
                line = part;
            }
        }
        add(line, indent);
    }

    /** Puts the contents of the longest pair of parentheses on lines of their own. */
    private void open(String text, String indent) {
        MatchResult longest = Pattern.compile("[(\\[]_*[)\\]]")
                .matcher(outline(text))
                .results()
                .max(Comparator.comparingInt(pair -> pair.group().length()))
                .orElseThrow();
        int start = longest.start() + 1;
        int end = longest.end() - 1;
        for (; outline(text.substring(start, end)).matches("\\(_*\\)"); end--) {
            start++;
        }
        out.append(indent).append(text, 0, start).append('\n');
        add(text.substring(start, end), indent + INDENT);
        out.setLength(out.length() - 1);
        String rest = text.substring(end);
        out.append(out.length() - out.lastIndexOf("\n") + rest.length() <= WIDTH ? "" : "\n" + indent)
                .append(rest)
                .append('\n');
    }

    private static List<String> split(String text, Pattern joint) {
        List<String> parts = new ArrayList<>();
        int start = 0;
        for (MatchResult found : joint.matcher(outline(text)).results().toList()) {
            parts.add(text.substring(start, found.start()));
            start = found.end();
        }
        parts.add(text.substring(start));
        return parts;
    }

    /** The text with blanks in place of whatever is in quotes or brackets. */
    private static String outline(String text) {
        StringBuilder outline = new StringBuilder();
        int depth = 0;
        boolean quoted = false;
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            quoted ^= c == '\'';
            depth -= !quoted && (c == ')' || c == ']') ? 1 : 0;
            outline.append(quoted || depth > 0 ? '_' : c);
            depth += !quoted && (c == '(' || c == '[') ? 1 : 0;
        }
        return outline.toString();
    }
}
