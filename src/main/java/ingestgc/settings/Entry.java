package ingestgc.settings;

import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.run.RunOrigin;

/**
 * A valid value of a setting, together with its source.
 *
 * @param place the source of the value as shown in messages, such as a variable's name or a line of the configuration
 *     file
 */
record Entry(Setting<?> setting, String text, String place) {
    /**
     * Validates the text {@code typed} and returns it as an entry for {@code setting}.
     *
     * @throws UsageException if the text is empty or is not a valid value of the setting
     */
    static Entry of(Setting<?> setting, String typed, String place) {
        String text = typed.strip();
        PastedText.requireDecoded(text, place);
        try {
            if (text.isEmpty()) {
                throw new IllegalArgumentException("the value is empty");
            }
            Object unused = setting.parse(text);
        } catch (IllegalArgumentException e) {
            // Never quote the value of a secret setting, because a URL can contain a password.
            String value = text.isEmpty() || setting.isSecret() ? "" : " \"" + RunOrigin.shortened(text) + "\"";
            throw new UsageException("bad " + setting.name() + value + " (" + place + "): " + e.getMessage());
        }
        return new Entry(setting, text, place);
    }

    /**
     * Returns the value that applies when {@code stronger}, from a source with higher precedence, sets the same setting
     * as this entry. The result is normally {@code stronger}. If the setting lists excluded namespaces or
     * organizations, the result contains the ids of both entries.
     */
    Entry overriddenBy(Entry stronger) {
        return setting.isExclusion()
                ? new Entry(setting, text + "," + stronger.text, place + " with " + stronger.place)
                : stronger;
    }

    /**
     * Formats this entry as a {@code NAME=VALUE} argument of {@code settings set}, quoted for the shell if necessary.
     */
    String assignment() {
        String word = setting.name() + "=" + setting.asOneWord(text);
        return word.matches("[\\w=,.:/%-]+") ? word : "'" + word.replace("'", "'\\''") + "'";
    }
}
