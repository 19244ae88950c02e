#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/random.hpp"

// English that has as many tokens a byte in any stretch as in any other, so that it can be cut to a length without a
// tokenizer. Every sentence has ten words and 51 bytes, and every word is one token in the usual tokenizers.

namespace speedmatrix::detail {

/// $x stands for a word from the list named x. Some ask for a long reply, as a prompt may end anywhere.
inline constexpr auto even_sentences = std::to_array<std::string_view>({
    " The $a $P $V the $A $n $r the $l.",
    " One $P $S that our $A $n was very $a.",
    " Why did that $A $P $B his $a $N now?",
    " After the $T her $p $v one $N with care.",
    " Now tell one long story about the $A $a $p.",
    " They will $b each $a $N and $B the $n.",
    " No $P could $b the $N $r that $a $l.",
    " Last night our $P $v his $N $r the $l.",
    " Every $L has one $a $N for the $A $p.",
    " Tell me much more about their $N and this $n.",
});

/// The words of one list have one length, and a space ends each.
inline constexpr auto even_words = std::to_array<std::pair<char, std::string_view>>({
    {'a',
     "blue bold busy calm cold cool dark deep dull easy fair fast fine firm flat free full good gray hard high "
     "huge kind last late long lost loud main mild neat next nice open pale pink poor pure rare real rich safe "
     "same slow soft tall thin tiny true vast warm weak wide wild wise "},
    {'A',
     "alert awful basic black blank blind brave brief broad brown cheap chief clean clear daily dirty eager "
     "early empty equal exact extra faint false fancy final first fresh funny giant grand great green happy "
     "harsh heavy human ideal inner large light local loose lucky major minor noble plain prime proud quick "
     "quiet rapid rough round royal rural sharp short silly small smart solid spare steep stiff sweet thick "
     "third tight tired tough upper urban usual vital white whole wrong young "},
    {'n',
     "ball band belt bike boat bone book boot bowl cake card cart case chip coal coat coin desk dish door drum "
     "file film fish flag food fuel gate gear gift gold hook iron lamp leaf lens list load lock mail mask meal "
     "meat milk note pack page pipe plan poem pole pump rail rice rock roof rope salt seat seed ship shoe sign "
     "soap song soup tank tape tent text tool tray tree tube wall wine wire wood wool "},
    {'N',
     "album apple beach bench blade block board brain bread brick brush cable chain chair chart check chest "
     "clock cloth cloud cream crown draft dress drink fence flour frame fruit glass grain grass honey horse "
     "image juice knife label layer lemon lunch medal metal model money motor movie music novel paint panel "
     "paper phone photo piano piece pizza plane plant plate prize radio salad sauce scale sheep sheet shelf "
     "shell shirt steel stick stone story sugar sword table toast towel train truck video watch water wheel "},
    {'p', "aunt baby band boss chef club cook crew firm folk girl host lady poet team twin user "},
    {'P',
     "actor adult agent angel buyer chief child coach crowd giant group guard guest guide judge maker mayor "
     "nurse owner pilot queen rival staff uncle woman youth "},
    {'v', "bent felt gave held kept left lost made read sent sold took used tied paid "},
    {'V', "added broke built chose found fixed liked loved moved named noted owned saved tried faced filed mixed "},
    {'b',
     "bend burn copy draw drop fill find fold grab hang hide hold keep lift load lock make mark move need open "
     "pack pick pull push read rent save sell send ship show sort take test turn wash wear wrap "},
    {'B',
     "avoid break bring build carry catch check clean count cover crack fetch guard leave mount offer order "
     "paint place press raise reach shake share split store study throw touch trade watch weigh "},
    {'l',
     "bank barn base camp cave city club dock farm gate hall hill home lake mill mine park path pool port road "
     "room shop site town yard zone "},
    {'L',
     "beach cabin coast court field floor hotel house lobby place plant ranch river shore stage store tower "
     "trail "},
    {'S', "heard wrote found noted added knows hopes feels "},
    {'T', "storm party lunch match night flood trial dance class event fight visit "},
    {'r', "near from past over into upon "},
});

/// Whole sentences in ASCII, each after a space, of at least `min_bytes`.
inline std::string even_text(std::uint64_t seed, std::size_t min_bytes) {
  std::array<std::string_view, 128> lists{};
  for (const auto& [name, words] : even_words) lists[static_cast<unsigned char>(name)] = words;
  random_source random(random_source(seed).next());
  std::string text;
  while (text.size() < min_bytes) {
    std::string_view rest = even_sentences[random.below(even_sentences.size())];
    for (std::size_t slot = rest.find('$'); slot != std::string_view::npos; slot = rest.find('$')) {
      const std::string_view words = lists[static_cast<unsigned char>(rest[slot + 1])];
      const std::size_t step = words.find(' ') + 1;
      text.append(rest.substr(0, slot)).append(words.substr(random.below(words.size() / step) * step, step - 1));
      rest.remove_prefix(slot + 2);
    }
    text += rest;
  }
  return text;
}

}  // namespace speedmatrix::detail
