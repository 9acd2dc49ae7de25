#include "runtime/stacks/unwind_rule.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "support/processor.h"

namespace gpuleak {
namespace {

struct Reader {
  const uint8_t* at;

  template <class T>
  T fixed() {
    T value;
    std::memcpy(&value, std::exchange(at, at + sizeof value), sizeof value);
    return value;
  }

  uint64_t leb(bool is_signed = false) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
      const uint8_t byte = *at++;
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && shift < 64 && (byte & 0x40) != 0) value |= ~uint64_t{0} << shift;
      break;
    }
    return value;
  }
  int64_t signed_leb() { return static_cast<int64_t>(leb(true)); }

  uintptr_t pointer(uint8_t encoding) {
    const uintptr_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? reinterpret_cast<uintptr_t>(at) : 0;
    switch (encoding & 0x0f) {
      case DW_EH_PE_uleb128: return base + leb();
      case DW_EH_PE_sleb128: return base + signed_leb();
      case DW_EH_PE_udata2: return base + fixed<uint16_t>();
      case DW_EH_PE_sdata2: return base + fixed<int16_t>();
      case DW_EH_PE_udata4: return base + fixed<uint32_t>();
      case DW_EH_PE_sdata4: return base + fixed<int32_t>();
      default: return base + fixed<uint64_t>();
    }
  }
};

struct RegisterRule {
  enum Kind : uint8_t { unchanged, unusable, from_cfa, from_sp, from_fp };
  Kind kind = unchanged;
  bool indirect = false;
  int32_t offset = 0;
};

struct Row {
  RegisterRule cfa, fp, return_address;
};

RegisterRule::Kind base_register(uint64_t number) {
  return number == kDwarfSp   ? RegisterRule::from_sp
         : number == kDwarfFp ? RegisterRule::from_fp
                              : RegisterRule::unusable;
}

// Compilers and libc use only "register + offset", with or without a load.
RegisterRule read_expression(Reader& program) {
  const uint64_t size = program.leb();
  Reader expression{std::exchange(program.at, program.at + size)};
  if (size == 0) return {RegisterRule::unusable};
  RegisterRule rule{base_register(expression.fixed<uint8_t>() - DW_OP_breg0)};
  if (rule.kind == RegisterRule::unusable) return rule;
  rule.offset = expression.signed_leb();
  rule.indirect = expression.at < program.at && *expression.at == DW_OP_deref;
  return expression.at + (rule.indirect ? 1 : 0) == program.at ? rule : RegisterRule{RegisterRule::unusable};
}

// Runs call frame instructions up to one address.
class Interpreter {
 public:
  Interpreter(uint64_t code_unit, int64_t data_unit, uint64_t target)
      : code_unit_(code_unit), data_unit_(data_unit), target_(target) {}

  bool run(Reader program, const uint8_t* end) {
    while (program.at < end && location_ <= target_)
      if (!step(program)) return false;
    return true;
  }
  void keep_as_initial() { initial_ = row_; }
  const Row& row() const { return row_; }

 private:
  RegisterRule& rule(Row& row, uint64_t number) {
    return number == kDwarfFp ? row.fp : number == kDwarfReturnAddress ? row.return_address : ignored_;
  }
  void save(uint64_t number, int64_t slots) {
    rule(row_, number) = {RegisterRule::from_cfa, false, static_cast<int32_t>(slots * data_unit_)};
  }

  bool step(Reader& in) {
    const uint8_t code = in.fixed<uint8_t>();
    const bool has_operand = (code & 0xc0) != 0;
    uint64_t number = code & 0x3f;
    switch (has_operand ? code & 0xc0 : code) {
      case DW_CFA_AARCH64_negate_ra_state:  // signed or not, the walker strips a return address
      case DW_CFA_nop: break;
      case DW_CFA_advance_loc: location_ += number * code_unit_; break;
      case DW_CFA_advance_loc1: location_ += in.fixed<uint8_t>() * code_unit_; break;
      case DW_CFA_advance_loc2: location_ += in.fixed<uint16_t>() * code_unit_; break;
      case DW_CFA_advance_loc4: location_ += in.fixed<uint32_t>() * code_unit_; break;
      case DW_CFA_offset_extended: number = in.leb(); [[fallthrough]];
      case DW_CFA_offset: save(number, static_cast<int64_t>(in.leb())); break;
      case DW_CFA_offset_extended_sf:
        number = in.leb();
        save(number, in.signed_leb());
        break;
      case DW_CFA_restore_extended: number = in.leb(); [[fallthrough]];
      case DW_CFA_restore: rule(row_, number) = rule(initial_, number); break;
      case DW_CFA_undefined: rule(row_, in.leb()) = {RegisterRule::unusable}; break;
      case DW_CFA_same_value: rule(row_, in.leb()) = {}; break;
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        rule(row_, in.leb()) = {RegisterRule::unusable};
        in.leb();
        break;
      case DW_CFA_expression:
      case DW_CFA_val_expression: {
        number = in.leb();
        const RegisterRule place = read_expression(in);
        rule(row_, number) =
            code == DW_CFA_expression && !place.indirect ? place : RegisterRule{RegisterRule::unusable};
        break;
      }
      case DW_CFA_remember_state:
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = row_;
        break;
      case DW_CFA_restore_state:
        if (depth_ == 0) return false;
        row_ = remembered_[--depth_];
        break;
      case DW_CFA_def_cfa: row_.cfa = {base_register(in.leb())}; [[fallthrough]];
      case DW_CFA_def_cfa_offset: row_.cfa.offset = in.leb(); break;
      case DW_CFA_def_cfa_sf: row_.cfa = {base_register(in.leb())}; [[fallthrough]];
      case DW_CFA_def_cfa_offset_sf: row_.cfa.offset = in.signed_leb() * data_unit_; break;
      case DW_CFA_def_cfa_register: row_.cfa = {base_register(in.leb()), false, row_.cfa.offset}; break;
      case DW_CFA_def_cfa_expression: row_.cfa = read_expression(in); break;
      case DW_CFA_GNU_args_size: in.leb(); break;
      default: return false;
    }
    return true;
  }

  uint64_t code_unit_;
  int64_t data_unit_;
  uint64_t target_;
  uint64_t location_ = 0;
  Row row_, initial_;
  std::array<Row, 4> remembered_;
  size_t depth_ = 0;
  RegisterRule ignored_;
};

const uint8_t* find_entry(const uint8_t* index, uintptr_t pc) {
  struct Slot {
    int32_t start, entry;
  };
  if (index == nullptr || index[0] != 1 || index[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) return nullptr;
  Reader header{index + 4};
  header.pointer(index[1]);
  const size_t count = header.pointer(index[2]);
  const auto* slots = reinterpret_cast<const Slot*>(header.at);
  const auto wanted = static_cast<intptr_t>(pc - reinterpret_cast<uintptr_t>(index));
  const Slot* after =
      std::upper_bound(slots, slots + count, wanted, [](intptr_t at, const Slot& slot) { return at < slot.start; });
  return after == slots ? nullptr : index + after[-1].entry;
}

std::optional<Row> find_row(const uint8_t* entry, uintptr_t pc) {
  Reader function{entry};
  const uint32_t length = function.fixed<uint32_t>();
  if (length == 0 || length == UINT32_MAX) return std::nullopt;
  Reader common{entry + 4 - function.fixed<uint32_t>()};
  const uint32_t common_length = common.fixed<uint32_t>();
  const uint8_t* common_end = common.at + common_length;
  common.at += 4;
  const uint8_t version = common.fixed<uint8_t>();
  const auto* augmentation = reinterpret_cast<const char*>(common.at);
  common.at += std::strlen(augmentation) + 1;
  const uint64_t code_unit = common.leb();
  const int64_t data_unit = common.signed_leb();
  if ((version == 1 ? common.fixed<uint8_t>() : common.leb()) != kDwarfReturnAddress) return std::nullopt;

  uint8_t encoding = DW_EH_PE_absptr;
  if (augmentation[0] == 'z') {
    const uint64_t size = common.leb();
    Reader data{std::exchange(common.at, common.at + size)};
    for (const char* letter = augmentation + 1; *letter != '\0'; ++letter) {
      if (*letter == 'R') encoding = data.fixed<uint8_t>();
      if (*letter == 'L') data.fixed<uint8_t>();
      if (*letter == 'P') data.pointer(data.fixed<uint8_t>());
    }
  }
  const uintptr_t start = function.pointer(encoding);
  if (pc - start >= function.pointer(encoding & 0x0f)) return std::nullopt;
  if (augmentation[0] == 'z') {
    const uint64_t size = function.leb();
    function.at += size;
  }

  Interpreter interpreter(code_unit, data_unit, pc - start);
  if (!interpreter.run(common, common_end)) return std::nullopt;
  interpreter.keep_as_initial();
  if (!interpreter.run(function, entry + 4 + length)) return std::nullopt;
  return interpreter.row();
}

}  // namespace

UnwindRule find_unwind_rule(const uint8_t* unwind_index, uintptr_t pc) {
  const uint8_t* entry = find_entry(unwind_index, pc);
  const auto row = entry == nullptr ? std::nullopt : find_row(entry, pc);
  if (!row || (row->cfa.kind != RegisterRule::from_sp && row->cfa.kind != RegisterRule::from_fp)) return {};
  const bool signal = row->return_address.kind == RegisterRule::from_sp;
  const bool in_link_register = kHasLinkRegister && row->return_address.kind == RegisterRule::unchanged;
  if (!signal && !in_link_register && row->return_address.kind != RegisterRule::from_cfa) return {};

  // aarch64 compilers may save registers at the bottom of a large frame, far from the CFA.
  const bool is_far = !signal && !row->cfa.indirect && !std::in_range<int8_t>(row->return_address.offset / 8);
  const int32_t shift = is_far ? row->cfa.offset : 0;
  const bool fp_saved = row->fp.kind == RegisterRule::from_fp ||
                        row->fp.kind == (signal ? RegisterRule::from_sp : RegisterRule::from_cfa);
  const int32_t return_slot = (row->return_address.offset + shift) / 8;
  const int32_t fp_offset = row->fp.offset + (row->fp.kind == RegisterRule::from_cfa ? shift : 0);
  if (!std::in_range<int8_t>(return_slot) || !std::in_range<int16_t>(fp_offset)) return {};

  uint8_t flags = 0;
  if (in_link_register) flags |= UnwindRule::kInLinkRegister;
  if (row->cfa.kind == RegisterRule::from_fp) flags |= UnwindRule::kCfaFromFp;
  if (row->cfa.indirect) flags |= UnwindRule::kCfaIndirect;
  if (fp_saved) flags |= UnwindRule::kFpSaved;
  if (row->fp.kind == RegisterRule::from_fp) flags |= UnwindRule::kFpAtFp;
  if (signal) flags |= UnwindRule::kSignal;
  if (signal || is_far) flags |= UnwindRule::kFromRegister;
  return {row->cfa.offset, static_cast<int16_t>(fp_offset), static_cast<int8_t>(return_slot), flags};
}

}  // namespace gpuleak
